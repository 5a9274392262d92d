"""Finding which of a file's channels hold the matte.

A shape is black somewhere and white somewhere. The matte is the only shape, or one of several that agree.
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from drcn_engine.errors import InputError
from drcn_engine.files.channels import Channel, Stored, listed
from drcn_engine.files.header import Header
from drcn_engine.files.mattes import joined, thinned, threshold_of
from drcn_engine.files.samples import above
from drcn_engine.footage import Mask, Pixels

AGREEMENT = 0.8  # two shapes are one matte if this share of their union is in both


@dataclass(frozen=True)
class Shapes:
    """What one frame shows, or all the frames up to it."""

    header: Header
    options: list[Channel]
    shapes: list[Channel]
    matte: list[Channel]  # none if there is no shape, or if the shapes differ
    has_picture: bool = False

    def after(self, earlier: "Shapes", option: str) -> "Shapes":
        """Joined with what earlier frames showed. Raises InputError if this frame's shapes are others."""
        known = {channel.label: channel for channel in earlier.matte}
        here = {channel.label: channel for channel in self.matte}
        if self.shapes and (not here or (known and not known.keys() & here.keys())):
            rivals = list((known | {channel.label: channel for channel in self.shapes}).values())
            raise InputError(
                f"{self.header.path} has different shapes in {listed(rivals)}, so the matte is ambiguous. "
                f"Name one with {option}, or rgb for all three colours; its channels are {listed(self.options)}."
            )
        return replace(self, matte=list((known | here).values()), has_picture=self.has_picture or earlier.has_picture)

    def outcome(self, option: str) -> list[Channel]:
        """With no shape on any frame, alpha is still the matte, and the caller reports it as empty or full."""
        alphas = [channel for channel in self.options if channel.role == "a"]
        if self.has_picture and not self.matte and not alphas:
            raise InputError(
                f"{self.header.path} looks like a picture, not a matte. Name the matte's channel with {option}; "
                f"its channels are {listed(self.options)}."
            )
        return self.matte or alphas[:1] or self.options[:1]


def shapes_in(header: Header, stored: Stored, name: str | None) -> Shapes:
    """`stored` are the channels that `name`, as the user gave it, could mean."""
    options = list(stored)
    if len(options) == 1 or (name or "").lower() == "rgb":
        return Shapes(header, options, options, options)
    canvas = header.display.union(header.parts[options[0].part].window)
    masks, has_picture = {}, False
    for channel in options:
        plane, threshold = joined(header, {channel: stored[channel]}, canvas), threshold_of(header, channel.part)
        if _is_picture(plane, threshold):
            has_picture = True
            continue
        mask = above(plane, threshold)
        if header.bits and not header.parts[channel.part].lossy and not mask.any():
            mask = plane > 0  # the first ids lie under the threshold
        if mask.any() and not mask.all():
            masks[channel] = mask
    colours = [channel for channel in options if channel.is_colour]
    if header.palette and masks and masks.keys() <= set(colours):  # its colours are objects, not separate mattes
        return Shapes(header, options, colours, colours)
    return Shapes(header, options, list(masks), _agreed(masks) if masks else [], has_picture)


def _is_picture(plane: Pixels, threshold: float) -> bool:
    """Mostly neither black nor white, and not merely a mask in a palette's colours."""
    sample = thinned(plane).astype(np.float32)
    grey = sample[(np.abs(sample) > threshold) & (np.abs(sample - 1) > max(threshold, 0.02))]
    return grey.size > sample.size / 2 and len(np.unique(grey)) > 2


def _agreed(masks: dict[Channel, Mask]) -> list[Channel]:
    """The channels to use if all these shapes are one matte, and otherwise none."""
    colour = [channel for channel in masks if channel.is_colour]
    alpha = [channel for channel in masks if not channel.layer and channel.role == "a"]
    layers = [channel for channel in masks if channel.layer]
    if alpha and colour:  # a coloured object, premultiplied, covers its alpha only with all three together
        masks = masks | dict.fromkeys(colour, reduce(np.logical_or, (masks[channel] for channel in colour)))
    best = alpha[:1] or colour or list(masks)[:1]
    first = masks[best[0]]
    if any(np.count_nonzero(first & mask) < AGREEMENT * np.count_nonzero(first | mask) for mask in masks.values()):
        return []
    return best + [channel for channel in layers if channel not in best and (masks[channel] & ~first).any()]
