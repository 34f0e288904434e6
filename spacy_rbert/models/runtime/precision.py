"""Using bfloat16 where it is the faster type."""

import torch


def has_bfloat16(device: torch.device) -> bool:
    """Tell whether a device has instructions for bfloat16. Without them, it is the slower type."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, wanted and has_bfloat16(device))
