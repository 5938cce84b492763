from dataclasses import replace

from crowdgauge.store.checkpoints import advance_checkpoints, claim_checkpoint, read_line_totals


def create_successor(checkpoint, crossing_count=1):
    summary = {"lines": {"door": {"in": crossing_count, "out": 0}}}
    return replace(checkpoint, version=checkpoint.version + 1, summary=summary, state=b"\0\xff")


def test_next_owner_receives_last_commit(db):
    with db.write() as connection:
        committed = create_successor(claim_checkpoint(connection, "owner", "hall", 1))
        assert advance_checkpoints(connection, [committed]) == {"hall"}
        assert claim_checkpoint(connection, "owner", "hall", 2) == replace(
            committed, fencing_token=2
        )


def test_stale_owner_cannot_commit_or_claim(db):
    with db.write() as connection:
        stale_checkpoint = claim_checkpoint(connection, "owner", "hall", 1)
        claim_checkpoint(connection, "owner", "hall", 2)
        assert advance_checkpoints(connection, [create_successor(stale_checkpoint)]) == set()
        assert claim_checkpoint(connection, "owner", "hall", 1) is None
        assert read_line_totals(connection) == {"hall": {}}


def test_duplicate_commit_is_rejected_without_affecting_others(db):
    with db.write() as connection:
        claims = [claim_checkpoint(connection, "owner", camera_id, 1) for camera_id in "abc"]
        advance_checkpoints(connection, [create_successor(claims[1], 5)])
        assert advance_checkpoints(connection, map(create_successor, claims)) == {"a", "c"}
        totals = read_line_totals(connection, ["a", "b"])
    assert {camera_id: lines["door"]["in"] for camera_id, lines in totals.items()} == {
        "a": 1,
        "b": 5,
    }
