"""Decoded frames, parked in temporary files so that they are decoded once and take no memory."""

import shutil
import sys
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable

from drcn_engine.shelf import Arrays, Shelf

MAX_FRAMES = 96
OPEN_FILES = 4096


class Scratch:
    """Keeps the frames used last: MAX_FRAMES, or as many as fit in half of the temporary folder's free space."""

    def __init__(self, frame_bytes: int) -> None:
        room = shutil.disk_usage(tempfile.gettempdir()).free // 2
        self.capacity = max(2, min(MAX_FRAMES, room // frame_bytes))
        self._frames: OrderedDict[int, Shelf] = OrderedDict()
        self._lock = threading.Lock()
        if sys.platform != "win32":  # each frame and each view of one is an open file, and macOS starts at 256
            import resource

            soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
            if 0 <= soft < OPEN_FILES:
                resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < OPEN_FILES else OPEN_FILES, hard))

    def get(self, number: int, name: str, make: Callable[[], Arrays]) -> Arrays:
        """What `make` returns for this frame and name. Threads that ask at once share one call."""
        with self._lock:
            frame = self._frames.get(number) or self._frames.setdefault(number, Shelf())
            self._frames.move_to_end(number)
            oldest = self._frames.popitem(last=False)[1] if len(self._frames) > self.capacity else None
        if oldest:
            oldest.close()
        with frame.lock:
            if name in frame.items:
                return frame.get(name)
            arrays = make()
            if not frame.closed:
                try:
                    frame.put(name, arrays)
                except OSError:  # a full temporary folder costs time, not the job
                    self.capacity = max(2, len(self._frames) // 2)
            return arrays

    def close(self) -> None:
        with self._lock:
            frames, self._frames = self._frames, OrderedDict()
        for frame in frames.values():
            frame.close()
