"""Device selection and mixed precision."""

import torch


def select_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def enable_mixed_precision(device: torch.device) -> torch.autocast:
    """Return a bfloat16 autocast context, disabled where emulation would be slower than FP32."""
    if device.type == "cuda":
        is_supported = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_supported = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(device.type, torch.bfloat16, enabled=is_supported)
