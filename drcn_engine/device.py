"""Choosing the device, and how much work it is handed at once."""

import functools
import os
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.errors import InputError


@dataclass(frozen=True)
class Batching:
    """Float results depend on these sizes, so they follow from the kind of device and never from its free memory."""

    frames: int  # traced and filled together, in runs that start at multiples of this
    cells: int  # matched, judged or merged at once
    pixels: int  # at full size at once; this is what bounds memory
    overhead_cells: int  # the padding that it is worth adding to save a batch
    side_multiple: int  # of a tile, in cells: the fewer shapes, the fewer convolutions are planned


# A processor wants work that fits its cache. A card wants few calls.
BATCHING = {
    "cpu": Batching(frames=4, cells=20_000, pixels=400_000, overhead_cells=2500, side_multiple=4),
    "cuda": Batching(frames=16, cells=160_000, pixels=6_000_000, overhead_cells=200_000, side_multiple=16),
}


def batching_for(device: torch.device) -> Batching:
    kind = os.environ.get("DRCN_BATCH_AS") or ("cuda" if device.type == "cuda" else "cpu")
    if kind not in BATCHING:
        raise InputError(f"DRCN_BATCH_AS is {kind!r}. Set it to {' or '.join(BATCHING)}, or unset it.")
    return BATCHING[kind]


def upload(array: NDArray[Any], device: torch.device) -> Tensor:
    """On the CPU the tensor may share the array's memory, so never write to it."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device, non_blocking=device.type == "cuda")


def download(tensor: Tensor) -> NDArray[Any]:
    """Waits for the device."""
    return tensor.cpu().numpy()


@functools.cache
def fault_of(name: str) -> str:
    """Why the engine cannot run on a device, or "". A card that this torch lists may still be too old for it."""
    try:
        image = torch.ones(1, 2, 4, 4, device=name)
        F.conv2d(F.pad(image, (1, 1, 1, 1), mode="replicate"), image)
        F.grid_sample(image, image.permute(0, 2, 3, 1), mode="bicubic", align_corners=False)
        torch.linalg.solve_ex(image + torch.eye(4, device=name), image)
        image.flatten(2).scatter_reduce(2, image.flatten(2).long(), image.flatten(2), "amax")
        download(image.nanmedian(0).values)
    except (RuntimeError, AssertionError, NotImplementedError) as error:
        return str(error).strip().splitlines()[0]
    return ""


def _listed() -> list[str]:
    return [*(f"cuda:{n}" for n in range(torch.cuda.device_count())), *["mps"] * torch.backends.mps.is_available()]


def passed_over() -> list[str]:
    """Why `auto` does not use the accelerators that it would prefer, a sentence for each."""
    reasons = []
    for name in _listed():
        if not fault_of(name):
            break
        reasons.append(f"{name} cannot run drcn with torch {torch.__version__}, and is not used: {fault_of(name)}")
    return reasons


def cuda_remedy() -> str:
    if torch.version.cuda:
        return f"This torch has CUDA {torch.version.cuda}; check that the card's driver is as new."
    where = "PyPI's torch for Windows has" if sys.platform == "win32" else "This build of torch has"
    return f"{where} no CUDA. For an NVIDIA card, install a CUDA build as pytorch.org/get-started/locally says."


def pick_device(name: str) -> torch.device:
    """The device that `--device` names; `auto` is the first that works of CUDA, Apple silicon and the CPU."""
    if name == "cpu":
        return torch.device(name)
    if name == "auto":
        return torch.device(next((listed for listed in _listed() if not fault_of(listed)), "cpu"))
    if ("cuda:0" if name == "cuda" else name) not in _listed():
        remedy = f"{cuda_remedy()} " if name.startswith("cuda") and not torch.cuda.device_count() else ""
        raise InputError(f"This machine has no {name} device. {remedy}Use --device auto, or run `drcn doctor`.")
    if fault := fault_of(name):
        raise InputError(f"{name} cannot run drcn with torch {torch.__version__} ({fault}). Use --device auto.")
    return torch.device(name)
