"""Decoding no more of a frame than may differ from the file that it was made from."""

import numpy as np

from drcn_engine.files import exr, exr_codec
from drcn_engine.files.frames import read_part
from drcn_engine.files.header import Header, Planes


def read_differing(original: Header, edited: Header, part: int) -> tuple[range, Planes]:
    """The rows of a part outside which the two files are the same, and those rows of `edited`, each (rows, W)."""
    whole = range(edited.parts[part].window.height)
    rows = _differing_rows(original, edited, part) if original.format == edited.format == "exr" else None
    if rows is None or rows == whole:
        return whole, read_part(edited, part)
    if not rows:
        width, channels = edited.parts[part].window.width, edited.parts[part].channels
        return rows, {name: np.empty((0, width), dtype) for name, dtype in channels.items()}
    with exr.opened(edited.path) as container:
        return rows, exr_codec.decode(container.layouts[part].band(rows), container.chunks(part, rows))


def _differing_rows(original: Header, edited: Header, part: int) -> range | None:
    """From the first chunk whose bytes differ to the last. None if the two are not stored alike."""
    whole, stored = range(edited.parts[part].window.height), []
    for header in (original, edited):
        with exr.opened(header.path) as container:
            stored.append((container.layouts[part].band(whole), container.chunks(part, whole)))
    (layout, ours), (other_layout, theirs) = stored
    if layout != other_layout:
        return None
    chunks = [chunk for chunk in range(len(ours)) if ours[chunk] != theirs[chunk]]
    height, across = layout.chunk_shape[0], layout.grid[1]
    return whole[chunks[0] // across * height : (chunks[-1] // across + 1) * height] if chunks else range(0)
