import errno

import cv2
import numpy as np
import pytest
import torch

from drcn_engine.errors import InputError
from drcn_engine.exhaustion import OUT_OF_CARD_MEMORY, OUT_OF_MEMORY, memory_advice
from tests.plain_engine import PlainEngine
from tests.shots import make_shot
from tests.terminal import drcn, flags_of


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: torch.empty(2**60, dtype=torch.uint8),
        lambda: np.empty(2**60, np.uint8),
        lambda: cv2.resize(np.zeros((2, 2), np.uint8), (2**30, 2**30)),
    ],
    ids=["torch", "numpy", "opencv"],
)
def test_a_librarys_own_failure_to_allocate_gets_one_line(tmp_path, plain_engine, monkeypatch, allocate):
    monkeypatch.setattr(PlainEngine, "render", lambda *_: allocate())
    result = drcn("inpaint", *flags_of(make_shot(tmp_path, frames=2)), "--progress", "none", code=1)
    assert result.stderr == f"Error: {OUT_OF_MEMORY}\n"


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        (RuntimeError("can't start new thread"), OUT_OF_MEMORY),
        (RuntimeError("std::bad_alloc"), OUT_OF_MEMORY),
        (RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes."), OUT_OF_MEMORY),
        (RuntimeError("could not create a primitive"), OUT_OF_MEMORY),
        (ImportError("libtorch_cpu.so: failed to map segment from shared object"), OUT_OF_MEMORY),
        (OSError(errno.ENOMEM, "Nicht genügend Hauptspeicher", "plate.exr"), OUT_OF_MEMORY),
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."), OUT_OF_CARD_MEMORY),
        (RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"), OUT_OF_CARD_MEMORY),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate"), OUT_OF_CARD_MEMORY),
        (RuntimeError("could not create a primitive descriptor for a convolution"), None),
        (RuntimeError("The size of tensor a (2) must match the size of tensor b (3)"), None),
        (FileNotFoundError(errno.ENOENT, "No such file", "out of memory.exr"), None),
        (InputError("out of memory.exr is missing."), None),
    ],
    ids=repr,
)
def test_a_lack_of_memory_is_told_from_other_failures(failure, advice):
    assert memory_advice(failure) == advice
