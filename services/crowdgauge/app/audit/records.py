"""Formats an audit's result as the JSON object of `audit --json`."""

from dataclasses import asdict
from typing import Any

from crowdgauge.analytics.accuracy import CrossingScore
from crowdgauge.analytics.improvement import ImprovementResult
from crowdgauge.app.analyze.records import round_significant
from crowdgauge.app.audit.run import AuditResult


def build_audit_record(result: AuditResult) -> dict[str, Any]:
    comparison = result.comparison
    return {
        "camera": result.camera_id,
        "model": result.model,
        "duration_seconds": round(result.duration_seconds, 3),
        "lines": {
            line_id: {direction: _build_score_record(score) for direction, score in scores.items()}
            for line_id, scores in comparison.lines.items()
        },
        "total": _build_score_record(comparison.total),
        "disagreements": [
            asdict(disagreement) | {"time": round(disagreement.time, 3)}
            for disagreement in comparison.disagreements
        ],
        "improvement": result.improvement and _build_improvement_record(result.improvement),
        "problems": result.problems,
    }


def _build_score_record(score: CrossingScore) -> dict[str, Any]:
    fields = "expected", "counted", "missed", "extra", "accuracy", "accuracy_interval"
    return {name: round_significant(getattr(score, name)) for name in fields}


def _build_improvement_record(improvement: ImprovementResult) -> dict[str, Any]:
    return {
        "recommended": improvement.is_recommended,
        "reason": improvement.reason,
        "changes": [asdict(change) for change in improvement.changes],
        "split_time": round(improvement.split_time, 3),
        "before": _build_score_record(improvement.before),
        "after": _build_score_record(improvement.after),
    }
