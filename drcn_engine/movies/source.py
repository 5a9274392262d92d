"""Opening a movie, and saying what is wrong with one."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer

from drcn_engine.errors import InputError

# FFmpeg goes by content, and would also follow a playlist to other files and hosts.
_DEMUXERS = "mov,matroska,mxf,avi,mpegts,h264,hevc"


def open_movie(path: Path) -> InputContainer:
    return av.open(f"file:{path}", container_options={"format_whitelist": _DEMUXERS})


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is truncated or damaged ({cause}). Export or copy it again.")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns FFmpeg's failures into messages for the user."""
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its path and permissions.") from None
    except av.FFmpegError as error:
        raise damaged(path, str(error.strerror)) from None
