"""Picking objects out of an id matte: by number, palette entry, colour or Cryptomatte name."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drcn_engine.errors import InputError
from drcn_engine.files import cryptomatte, png
from drcn_engine.files.channels import Channel, Stored, listed
from drcn_engine.files.header import Header
from drcn_engine.files.samples import to_float
from drcn_engine.footage import Mask
from drcn_engine.orientation import upright

_ID_CHANNEL = re.compile(r"(?<![a-z])ids?(?![a-z])|(object|material|instance)id|index")
_LISTED = 12


def id_channels(header: Header, channels: Sequence[Channel]) -> list[Channel]:
    """Those that hold the ids, where the user has named none."""
    cryptomattes = [channel for layer in cryptomatte.layers_of(header, channels).values() for channel in layer]
    if cryptomattes:
        return cryptomattes
    by_name = [
        channel
        for channel in channels
        if _ID_CHANNEL.search(channel.label.lower()) or header.parts[channel.part].channels[channel.name] == np.uint32
    ]
    found = by_name or [c for c in channels if not c.layer and c.role in ("r", "g", "b", "y")] or list(channels)
    if len(found) > 1 and not _is_rgb(found):
        raise InputError(f"{header.path} could hold ids in {listed(found)}. Name one with --matte-channel.")
    return found


def _is_rgb(channels: Sequence[Channel]) -> bool:
    return len({c.prefix for c in channels}) == 1 and sorted(c.role for c in channels if c.role != "a") == [*"bgr"]


def is_id(values: NDArray[Any], wanted: str) -> Mask:
    """Where (H, W) stored values are this number. Floating point is compared at its own precision."""
    if not re.fullmatch(r"-?\d+(\.\d+)?", wanted):
        raise InputError(
            f"--matte-id {wanted} is not a number, and only a Cryptomatte has names. Give the id's number."
        )
    number = values.dtype.type(wanted) if values.dtype.kind == "f" else np.float64(wanted)
    return np.asarray(values == number)


def picked(header: Header, stored: Stored, ids: Sequence[str]) -> tuple[Stored, set[str]]:
    """The coverage of these ids, and those of them that this frame shows.

    Beside a Cryptomatte, other channels are plain mattes, and come back as they are.
    """
    layers = cryptomatte.layers_of(header, list(stored))
    if layers:
        return _picked_by_name(header, stored, layers, ids)
    masks = {wanted: _where(header, stored, wanted) for wanted in ids}
    found = {wanted for wanted, by_channel in masks.items() if any(mask.any() for mask in by_channel.values())}
    joined: Stored = {}
    for by_channel in masks.values():
        joined |= {channel: mask | joined.get(channel, False) for channel, mask in by_channel.items()}
    return joined, found


def _where(header: Header, stored: Stored, wanted: str) -> Stored:
    first, rgb = next(iter(stored)), _is_rgb(list(stored))
    by_role = {channel.role: plane for channel, plane in stored.items()}
    if re.fullmatch(r"#[0-9a-fA-F]{6}", wanted):
        planes = [by_role[role] for role in "rgb"] if rgb else [stored[first]] * 3
        codes = zip(planes, bytes.fromhex(wanted[1:]), strict=True)
        return {first: np.logical_and.reduce([np.rint(to_float(plane) * 255) == code for plane, code in codes])}
    if header.palette:
        return {first: is_id(upright(png.palette_entries(header.path), header.orientation), wanted)}
    if rgb:  # a grey picture saved as colour
        return {first: np.logical_and.reduce([is_id(by_role[role], wanted) for role in "rgb"])}
    return {channel: is_id(plane, wanted) for channel, plane in stored.items()}


def _picked_by_name(
    header: Header, stored: Stored, layers: dict[str, list[Channel]], ids: Sequence[str]
) -> tuple[Stored, set[str]]:
    manifest = cryptomatte.read_manifest(header)
    hashes = {wanted: cryptomatte.hashes_of(wanted, manifest) for wanted in ids}
    joined = {
        channel: plane for channel, plane in stored.items() if not any(channel in layer for layer in layers.values())
    }
    seen: dict[str, tuple[str, Mask]] = {}
    for name, channels in layers.items():
        ranks = {channel: stored[channel] for channel in channels}
        for wanted in ids:
            mask = cryptomatte.coverage(ranks, hashes[wanted]) > 0
            if mask.any() and not np.array_equal(seen.setdefault(wanted, (name, mask))[1], mask):
                raise InputError(
                    f"{header.path} has {wanted} in both {seen[wanted][0]} and {name}, with different shapes. "
                    "Name one with --matte-channel."
                )
        joined[channels[0]] = cryptomatte.coverage(ranks, [code for codes in hashes.values() for code in codes])
    return joined, set(seen)


def describe_ids(header: Header, stored: Stored) -> str:
    """What one frame offers, for a message."""
    if cryptomatte.layers_of(header, list(stored)):
        names = sorted(cryptomatte.read_manifest(header))
    elif header.palette:
        names = [str(entry) for entry in np.unique(png.palette_entries(header.path))]
    else:
        names = [f"{value:g}" for value in np.unique(next(iter(stored.values()))).tolist()]
    return ", ".join(names[:_LISTED]) + (" and more" if len(names) > _LISTED else "") or "no list of names"
