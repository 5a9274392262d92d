"""Choosing the device."""

import torch

from drcn_engine.errors import InputError


def pick_device(name: str) -> torch.device:
    """The device that `--device` names; `auto` prefers CUDA, then Apple silicon, then the CPU."""
    present = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    device = torch.device(next(kind for kind, count in present.items() if count) if name == "auto" else name)
    if (device.index or 0) >= present.get(device.type, 0):
        raise InputError(f"This machine has no {name} device. Use --device auto, or run `drcn doctor`.")
    return device
