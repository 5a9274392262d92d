"""Cryptomatte: each pixel lists its objects, as pairs of a name's hash and its coverage."""

import json
import re
from collections.abc import Mapping, Sequence

import numpy as np

from drcn_engine.errors import InputError
from drcn_engine.files import exr
from drcn_engine.files.channels import Channel, Stored
from drcn_engine.files.header import Header
from drcn_engine.footage import Pixels

_PAIRS = (("r", "g"), ("b", "a"))  # an id and its coverage
_EXPONENT_AT = 23


def layers_of(header: Header, channels: Sequence[Channel]) -> dict[str, list[Channel]]:
    """Each Cryptomatte's channels, preview included, by its name in lower case. Not every writer keeps the metadata."""
    declared = tuple(name.lower() for name in header.cryptomattes)
    stems = (channel.prefix[:-2] for channel in channels if channel.prefix.endswith("00"))
    return {
        stem: [channel for channel in channels if re.fullmatch(rf"{re.escape(stem)}(\d\d)?", channel.prefix)]
        for stem in stems
        if "crypto" in stem or stem.endswith(declared)
    }


def hash_of(name: str) -> int:
    """The bits of the float that stands for a name. The standard keeps it clear of NaN and denormals."""
    import mmh3

    bits = mmh3.hash(name.encode(errors="surrogateescape"), signed=False)
    return bits ^ 1 << _EXPONENT_AT if (bits >> _EXPONENT_AT) & 0xFF in (0, 0xFF) else bits


def read_manifest(header: Header) -> dict[str, int]:
    """The hash of each name that the file, or a sidecar that it names, lists."""
    manifest: dict[str, int] = {}
    for attribute, text in exr.read_texts(header).items():
        field = re.fullmatch(r"(?:.*/)?cryptomatte/\w+/(manifest|manif_file)", attribute)
        sidecar = header.path.parent / text if field and field[1] == "manif_file" else None
        try:
            if field and (not sidecar or sidecar.is_file()):  # without one, whole names still work
                listed = json.loads(sidecar.read_bytes() if sidecar else text)
                manifest |= {name: int(code, 16) for name, code in listed.items()}
        except (OSError, ValueError, AttributeError, TypeError):
            raise InputError(
                f"The Cryptomatte manifest of {sidecar or header.path} is damaged. Render it again."
            ) from None
    return manifest


def hashes_of(wanted: str, manifest: Mapping[str, int]) -> list[int]:
    """Of the object with this name, or else of all that it matches with * and ?. A backslash makes those plain."""
    if wanted in manifest:
        return [manifest[wanted]]
    tokens = re.findall(r"\\.|.", wanted)
    pattern = re.compile("".join({"*": ".*", "?": "."}.get(token) or re.escape(token[-1]) for token in tokens))
    return [code for name, code in manifest.items() if pattern.fullmatch(name)] or [hash_of(wanted)]


def coverage(stored: Stored, hashes: Sequence[int]) -> Pixels:
    """(H, W): the share of each pixel that these objects cover, from the channels of one Cryptomatte."""
    ranks = {(channel.prefix, channel.role): plane for channel, plane in stored.items()}
    total = np.zeros(next(iter(stored.values())).shape, np.float32)
    for prefix in sorted({prefix for prefix, _ in ranks if prefix[-2:].isdecimal()}):
        for id_role, share_role in _PAIRS:
            if (prefix, id_role) in ranks and (prefix, share_role) in ranks:
                ids = ranks[prefix, id_role].astype(np.float32).view(np.uint32)
                total += np.where(np.isin(ids, hashes), ranks[prefix, share_role], 0)
    return total
