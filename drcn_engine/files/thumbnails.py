"""Recognising pictures in metadata. An output drops them, because they would still show the object."""

import re

from drcn_engine.errors import InputError
from drcn_engine.files.header import Header

_SMALLEST_BYTES = 64  # a shorter value is a flag or a size
_NAME = re.compile(r"thumb|preview|postage|makernote", re.IGNORECASE)
_PART_NAME = re.compile(r"(thumb(nail)?|preview|proxy)([._ -].*|\d*)", re.IGNORECASE)
_PATH = re.compile(rb"[ -~]*\.[A-Za-z0-9]{2,4}")
# The start of a JPEG or a PNG: as bytes, as base64 (XMP) and as hexadecimal (ImageMagick's profiles).
_PICTURE = re.compile(
    rb"\xff\xd8\xff[\xdb\xe0-\xef]|\x89PNG\r\n|/9j/[24][A-Za-z0-9]|iVBORw0KGgo|ffd8ff(db|e)|89504e470d0a"
)
_LINE_BREAK = re.compile(rb"(?<=[0-9a-f])\n")


def check_no_thumbnail_part(header: Header, picture: int) -> None:
    """Parts other than the `picture` are copied as they are, so one that repeats it in small would keep the object."""
    for number, part in enumerate(header.parts):
        if number != picture and _PART_NAME.fullmatch(part.name):
            raise InputError(
                f"{header.path} has a part {part.name!r}, which would still show the object. Remove that part."
            )


def holds_picture(name: str, value: bytes) -> bool:
    if len(value) < _SMALLEST_BYTES or _PATH.fullmatch(value):
        return False
    return bool(_NAME.search(name) or _PICTURE.search(_LINE_BREAK.sub(b"", value)))
