"""Telling that a failure means no more than that memory ran out. Few libraries raise MemoryError for it."""

import errno
import re

from drcn_engine.errors import DrcnError

OUT_OF_MEMORY = "Out of memory. Close other programs, then run the same command to resume."
OUT_OF_CARD_MEMORY = (
    "Out of memory on the GPU. Close other programs that use it, or give --device cpu. Finished frames are kept."
)

_ON_THE_CARD = re.compile(r"(CUDA|HIP|MPS)\b.*out of memory|CU[A-Z]+_STATUS_\w*ALLOC\w*_FAILED")
_IN_MAIN_MEMORY = re.compile(
    "|".join(
        [
            r"(can't|cannot|could not|failed to|unable to) allocate",  # torch, OpenCV, OpenEXR, the dynamic loader
            r"(not enough|insufficient|out of) memory",
            r"bad.alloc",  # C++, as GCC and as MSVC word it
            r"could not create a (primitive|memory object)$",  # oneDNN
            r"can't start new thread|^Resource temporarily unavailable$",  # no room for a stack, in Python and in C++
            r"failed to map segment|cannot map zero-fill pages",  # no room to load a library
        ]
    ),
    re.IGNORECASE | re.MULTILINE,
)
_WINDOWS_PAGING_FILE_TOO_SMALL = 1455


def memory_advice(failure: BaseException) -> str | None:
    """What to tell the user if this failure, or the one that it was raised from, is a lack of memory."""
    if isinstance(failure, DrcnError):  # it has its own words, which may quote any file's name
        return None
    text = "" if getattr(failure, "filename", None) else str(failure)
    if _ON_THE_CARD.search(text):
        return OUT_OF_CARD_MEMORY
    if (
        isinstance(failure, MemoryError)
        or getattr(failure, "errno", None) == errno.ENOMEM
        or getattr(failure, "winerror", None) == _WINDOWS_PAGING_FILE_TOO_SMALL
        or _IN_MAIN_MEMORY.search(text)
    ):
        return OUT_OF_MEMORY
    return memory_advice(failure.__cause__) if failure.__cause__ else None
