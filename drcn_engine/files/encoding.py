"""Deciding whether a plate's values are linear, log or display."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from drcn_engine.errors import InputError
from drcn_engine.files.header import Header
from drcn_engine.footage import Encoding, Masks, Pixels

# In order: "lin_rec709" and "Linear Rec.709 (sRGB)" are linear, and "ACEScct" is not ACEScg.
_NAMES: tuple[tuple[Encoding, str], ...] = (
    ("log", r"log|acescc|acesproxy|cineon|adx|density|davinci.?intermediate"),
    ("linear", r"(?<!non)(?<!non[-_ ])linear|(?<![a-z])lin((?![a-z])|rec|srgb|ap|p3|adobe)|acescg|aces2065"),
    ("display", r"srgb|709|1886|601|gamma|g(18|22|24|26)|display|video"),
)
SAMPLE_SIDE = 200  # pixels of a frame's longer side that are looked at
POOLED_FRAMES = 8  # the samples of a whole shot are thinned to this many frames' worth
BEYOND_WHITE = 1.1  # neither log nor display values go past this

Frames = Iterable[tuple[Pixels, Masks | None]]


def encoding_of_name(colorspace: str) -> Encoding | None:
    return next((encoding for encoding, words in _NAMES if re.search(words, colorspace, re.IGNORECASE)), None)


def choose_encoding(
    asked: Encoding | Literal["auto"], colorspace: str | None, headers: Sequence[Header], frames: Frames
) -> tuple[Encoding, str]:
    """A shot's encoding and the reason for it. `frames` are drawn on only if no name or format settles it."""
    if asked != "auto":
        return asked, "as the job says"
    declared = {found[0]: (header, found[1]) for header in headers if (found := declared_encoding(header, colorspace))}
    if len(declared) > 1:
        readings = ", but ".join(f"{header.path} is {name} ({why})" for name, (header, why) in declared.items())
        raise InputError(f"{readings}. Render the frames alike, or give --encoding.")
    return next(((name, why) for name, (_, why) in declared.items()), None) or measured_encoding(frames, len(headers))


def declared_encoding(header: Header, colorspace: str | None) -> tuple[Encoding, str] | None:
    """The encoding and the reason for it, where a colour space's name or the format settles it."""
    if colorspace and (encoding := encoding_of_name(colorspace)):
        return encoding, f"the job's colour space is {colorspace}"
    tagged = encoding_of_name(header.colorspace)
    if header.format == "dpx":
        # Writers tag video as "Linear", meaning only that it is not log, and Nuke tags log as "User defined".
        return "display" if tagged in ("linear", "display") else "log", f"DPX with transfer {header.colorspace!r}"
    if tagged:
        return tagged, f"the plate is tagged {header.colorspace}"
    kind = header.format if header.format == "movie" else header.format.upper()
    return ("display", f"{header.bits}-bit {kind}") if header.bits else None


def measured_encoding(frames: Frames, count: int) -> tuple[Encoding, str]:
    """The encoding of untagged floating point, from all `count` frames' pixels outside the hole and the holdout."""
    samples = []
    for pixels, masks in frames:
        grid = (slice(None, None, 1 + max(pixels.shape) // SAMPLE_SIDE),) * 2
        seen = pixels[grid].astype(np.float32)
        if masks:
            seen = seen[~(masks.hole[grid] if masks.holdout is None else masks.hole[grid] | masks.holdout[grid])]
        finite = seen[np.isfinite(seen)]
        if finite.size and (high := np.percentile(finite, 99.9)) > BEYOND_WHITE:
            return "linear", f"values reach {high:.2g}"  # no other frame could change that, so none is read
        samples.append(seen.reshape(-1, 3)[:: 1 + count // POOLED_FRAMES].flatten())
    values = np.concatenate(samples)
    values = values[np.isfinite(values) & (values != 0)]  # blanking says nothing of the picture's black
    if not values.size or np.sort(np.unique(values, return_counts=True)[1])[-4:].sum() > values.size / 2:
        return "linear", "untagged, and too flat to judge"  # four values make half of it: a chart, not a photograph
    low, middle, high = np.percentile(values, [0.5, 50, 99.9])
    reason = f"values run from {low:.2g} to {high:.2g} around {middle:.2g}"
    # Log lifts black to about 0.09. Light has a long bright tail and its mid-tones near 0.18, where display values
    # stop at 1 and put them near 0.45. Doubt goes to linear, which nearly every untagged EXR is.
    if low > 0.08 and high < BEYOND_WHITE:
        return "log", reason
    return "linear" if high > 1.05 or middle < 0.4 else "display", reason
