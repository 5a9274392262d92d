"""Setting up and ending a process that is drcn's alone."""

import atexit
import contextlib
import gc
import os
import sys
from collections.abc import Callable

# glibc's caches of small blocks keep the scraps that aligning a tensor leaves, so that a freed tensor's space fits no
# other, and the heap creeps. The rest keeps that space for the next tensor, which saves its page faults.
MALLOC = {"tcache_count": 0, "mxfast": 0, "hugetlb": 1, "mmap_threshold": 32 << 20, "trim_threshold": 1 << 30}
KEPT_CONVOLUTIONS = 128  # oneDNN keeps code for each shape, and every frame brings new ones


def _tune_memory() -> None:
    """Start again with these settings, which glibc reads only as a process starts. The user's own come last and win."""
    if sys.platform == "linux" and "drcn" not in sys._xoptions:
        tunables = [*(f"glibc.malloc.{name}={value}" for name, value in MALLOC.items()), os.getenv("GLIBC_TUNABLES")]
        os.environ["GLIBC_TUNABLES"] = ":".join(filter(None, tunables))
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", str(KEPT_CONVOLUTIONS))
        os.execv(sys.executable, [sys.executable, "-Xdrcn", *sys.orig_argv[1:]])


def run_alone(main: Callable[[], object]) -> None:
    """Sweeping and tearing down torch's objects would add a third to its start-up, so neither is done."""
    _tune_memory()
    code = 1

    @atexit.register  # the first registered runs last: threads have ended and temporary files are gone
    def leave() -> None:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError):
                stream.flush()
        os._exit(code)

    gc.set_threshold(20_000, 10, 1000)
    sys.setswitchinterval(0.0002)  # or importing torch starves the threads that decode meanwhile
    try:
        main()
    except SystemExit as done:
        code = done.code if isinstance(done.code, int) else int(done.code is not None)
        raise
