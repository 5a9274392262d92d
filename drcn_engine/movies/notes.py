"""A movie's text tags: those that a copy inherits, and drcn's own note."""

import base64
import re
import zlib
from collections.abc import Mapping

_PIECE = 16000  # characters; an MXF comment holds 64 KB of UTF-16
_OURS = re.compile(r"(?:comment_)?drcn_(\d+)", re.IGNORECASE)
# Some describe the old file's encoding, and others may hold a picture with the object still in it.
_NOT_INHERITED = re.compile(
    r"brand|minor_version|encoder|vendor_id|duration|^bps|number_of_|_statistics|timecode|uid$|umid$|operational_pattern"
    r"|picture|artwork|cover|thumb|preview|xmp|drcn_",
    re.IGNORECASE,
)
_LONGEST_INHERITED = 1000  # characters


def inherited(tags: Mapping[str, str]) -> dict[str, str]:
    return {
        name: text.partition(";")[0] if name == "creation_time" else text  # QuickTime files may give it twice
        for name, text in tags.items()
        if not _NOT_INHERITED.search(name) and len(text) <= _LONGEST_INHERITED
    }


def as_tags(note: str, prefix: str) -> dict[str, str]:
    packed = base64.b64encode(zlib.compress(note.encode())).decode() if note else ""
    return {f"{prefix}drcn_{at // _PIECE}": packed[at : at + _PIECE] for at in range(0, len(packed), _PIECE)}


def note_in(tags: Mapping[str, str]) -> str:
    pieces = sorted((int(match[1]), text) for name, text in tags.items() if (match := _OURS.fullmatch(name)))
    try:
        return zlib.decompress(base64.b64decode("".join(text for _, text in pieces))).decode()
    except (ValueError, zlib.error):
        return ""
