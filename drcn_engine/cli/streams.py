"""Standard output and error, kept from ending the work that they report on."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import Any, TextIO, cast


@contextlib.contextmanager
def process_streams() -> Iterator[None]:
    """For drcn's own process. It writes UTF-8: Windows' code page for files and pipes lacks most letters."""
    streams = [stream for stream in (sys.stdout, sys.stderr) if isinstance(stream, io.TextIOWrapper)]
    for stream in streams:
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        yield
    finally:
        for stream in streams:
            try:
                stream.flush()
            except OSError:  # Python would try again as it ends, and then change the exit code
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _Relay:
    """Stands for the first stream, and passes text to all of them that will take it."""

    def __init__(self, *streams: TextIO) -> None:
        self._streams = streams

    def write(self, text: str) -> int:
        for stream in self._streams:
            with contextlib.suppress(OSError):
                stream.write(text)
        return len(text)

    def flush(self) -> None:
        for stream in self._streams:
            with contextlib.suppress(OSError):
                stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._streams[0], name)


@contextlib.contextmanager
def lenient_output(*logs: TextIO) -> Iterator[None]:
    """Within it, what is printed also goes to the logs, and a closed pipe or a full disk only loses the text."""
    out, err = (cast(TextIO, _Relay(stream or io.StringIO(), *logs)) for stream in (sys.stdout, sys.stderr))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        yield
