"""The state that a camera's checkpoint stores."""

from crowdgauge.analytics.counter import CameraCounterState
from crowdgauge.pipeline.input_size import InputSizeState
from crowdgauge.pipeline.quality_sampler import QualityState
from crowdgauge.pipeline.scheduler import InferencePlan
from crowdgauge.serialization import StateStruct, deserialize_state
from crowdgauge.serialization.format_1 import migrate_camera_state


class PipelineState(StateStruct):
    """Everything that a `CameraPipeline` needs to resume with identical results."""

    last_plan: InferencePlan
    input_size: InputSizeState
    counter: CameraCounterState | None
    quality: QualityState | None = None


def load_pipeline_state(checkpoint: bytes | None) -> PipelineState:
    """Decode `checkpoint` in any supported format, or return the initial state for None."""
    if not checkpoint:
        return PipelineState(InferencePlan(), InputSizeState(), None)
    return deserialize_state(checkpoint, PipelineState, migrate_camera_state)
