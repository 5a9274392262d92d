"""A frame's timecode, as HH:MM:SS:FF. A semicolon before the frames marks drop-frame counting."""

import OpenImageIO as oiio

from drcn_engine.files import movie
from drcn_engine.files.disk import utf8_name
from drcn_engine.files.header import Header, damaged

_ATTRIBUTE = "smpte:TimeCode"  # binary-coded decimal, with flags in the spare bits
_DIGITS, _DROP_FRAME = 0x3F7F7F3F, 0x40
_MOST_FPS = 30  # that its digits can count


def read_timecode(header: Header) -> str:
    """Empty if the frame has none that an image file could hold."""
    if header.format == movie.FORMAT:
        return movie.read_timecode(header) if (header.fps or 0) <= _MOST_FPS else ""
    with utf8_name(header.path) as name:
        file = oiio.ImageInput.open(name)
        if not file:
            raise damaged(header.path, oiio.geterror())
        code = file.spec().getattribute(_ATTRIBUTE)
        file.close()
    if not isinstance(code, tuple):
        return ""
    time = (code[0] & _DIGITS).to_bytes(4).hex(":")
    return f"{time[:-3]};{time[-2:]}" if code[0] & _DROP_FRAME else time


def set_timecode(spec: oiio.ImageSpec, timecode: str) -> None:
    if timecode:
        digits = int(timecode.replace(":", "").replace(";", ""), 16)
        spec.attribute(_ATTRIBUTE, oiio.TypeTimeCode, (digits | _DROP_FRAME * (";" in timecode), 0))
