"""Between a movie's stored planes and R'G'B' values.

FFmpeg's scaler clamps to the legal range and converts whole frames only. Here super-whites survive, and a few pixels
can be changed while every other sample stays as it was.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import av
import cv2
import numpy as np
from av.video.reformatter import ChromaLocation, ColorRange, ColorTrc
from numpy.typing import NDArray

Samples = NDArray[Any]  # 8- or 16-bit code values
Values = NDArray[np.float32]

# Code points of ITU-T H.273, which FFmpeg shares.
IDENTITY, BT709, UNSPECIFIED, BT601 = 0, 1, 2, 6
SRGB_TRANSFER = 13
LUMA_WEIGHTS = {  # of red and blue, by matrix
    BT709: (0.2126, 0.0722),
    4: (0.30, 0.11),
    5: (0.299, 0.114),
    BT601: (0.299, 0.114),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
}
UNSUPPORTED_MATRICES = range(10, 18)  # constant luminance, ICtCp and their kin
_CURVES: dict[int, str] = {ColorTrc.LINEAR: "linear"} | dict.fromkeys(
    (ColorTrc.LOG, ColorTrc.LOG_SQRT, ColorTrc.V_LOG), "log"
)
SD_LINES, HD_WIDTH = 576, 1280


@dataclass(frozen=True)
class Layout:
    """A pixel format with one plane for each component."""

    name: str  # FFmpeg's
    bits: int
    is_rgb: bool
    is_grey: bool
    has_alpha: bool
    chroma_step: tuple[int, int]  # pixels down and across that share a chroma sample

    @classmethod
    def holding(cls, name: str) -> Self:
        """That pixel format or, if it is packed, a planar one that loses none of it."""
        format = av.VideoFormat(name)
        parts = format.components
        bits = max(part.bits for part in parts)
        alpha = format.has_palette or any(part.is_alpha for part in parts)
        step = 4 // format.chroma_height(4), 4 // format.chroma_width(4)
        packed = format.has_palette or format.is_big_endian or len({part.plane for part in parts}) < len(parts)
        if not packed and bits >= 8:
            return cls(name, bits, format.is_rgb, len(parts) == 1, alpha, step)
        if len(parts) == 1 and not alpha:
            stem = "gray"
        elif format.is_rgb or len(parts) < 3:
            stem = "gbrap" if alpha else "gbrp"
        else:
            stem = f"yuv{'a' * alpha}{'444' if step == (1, 1) else '422'}p"
        return cls.holding(stem + "16le" * (bits > 8))

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype("<u2" if self.bits > 8 else "u1")

    @property
    def channels(self) -> str:
        """The names of the planes that `Colour.decode` returns."""
        return "Y" if self.is_grey else "RGBA" if self.has_alpha else "RGB"

    def planes(self, frame: av.VideoFrame) -> list[Samples]:
        """Views of a frame in this layout, each (h, w), in the order Y, Cb, Cr, A or R, G, B, A."""
        planes = [frame.planes[part.plane] for part in frame.format.components]
        rows = (np.frombuffer(memoryview(plane), self.dtype).reshape(plane.height, -1) for plane in planes)
        return [padded[:, : plane.width] for padded, plane in zip(rows, planes, strict=True)]


@dataclass(frozen=True)
class Colour:
    """What a movie's samples mean. The tags are kept as found, unspecified or not."""

    layout: Layout
    size: tuple[int, int]  # (H, W) as stored
    matrix: int = UNSPECIFIED
    range: int = ColorRange.UNSPECIFIED
    transfer: int = UNSPECIFIED
    primaries: int = UNSPECIFIED
    siting: int = ChromaLocation.UNSPECIFIED

    @property
    def assumed_matrix(self) -> int:
        """Players take untagged HD as Rec. 709, and anything smaller as Rec. 601."""
        height, width = self.size
        guess = BT709 if height > SD_LINES or width >= HD_WIDTH else BT601
        return self.matrix if self.matrix in LUMA_WEIGHTS else guess

    @property
    def curve(self) -> str:
        """Linear or log, where the tags say so. Cameras seldom tag their log."""
        return _CURVES.get(self.transfer, "")

    @property
    def is_full_range(self) -> bool:
        if self.layout.is_grey:
            return self.range != ColorRange.MPEG
        return self.layout.is_rgb or self.range == ColorRange.JPEG or self.layout.name.startswith("yuvj")

    def decode(self, planes: Sequence[Samples]) -> list[Values]:
        """One (H, W) for each of the layout's channels. Black is 0 and white 1, and nothing is clamped."""
        values = []
        for component, plane in enumerate(planes):
            zero, span = self._levels(component)
            scaled = np.subtract(plane, zero, dtype=np.float32)
            values.append(np.divide(scaled, span, out=scaled))
        if self.layout.is_rgb or self.layout.is_grey:
            return values
        luma, cb, cr, *alpha = values
        red, blue = LUMA_WEIGHTS[self.assumed_matrix]
        to_red, to_blue = cr * (2 - 2 * red), cb * (2 - 2 * blue)
        to_green = (to_red * red + to_blue * blue) / (red + blue - 1)
        return [luma + self._enlarged(difference) for difference in (to_red, to_green, to_blue)] + alpha

    def encode(self, channels: Sequence[Values], planes: Sequence[Samples]) -> None:
        """Fill `planes` from (H, W) channels: grey, or R, G, B and perhaps A."""
        for component, (plane, values) in enumerate(zip(planes, self._components(channels), strict=False)):
            plane[:] = self._quantised(values if values.shape == plane.shape else self._reduced(values), component)

    def edit(self, planes: Sequence[Samples], index: NDArray[np.intp], channels: Sequence[Values]) -> None:
        """Give N pixels of the flattened picture new values, each channel (N,).

        A chroma sample that they share with other pixels becomes theirs alone, since it held the colour of what was
        removed.
        """
        rows, columns = np.divmod(index, self.size[1])
        down, across = self.layout.chroma_step
        for component, (plane, values) in enumerate(zip(planes, self._components(channels), strict=False)):
            if plane.shape == self.size:
                plane[rows, columns] = self._quantised(values, component)
                continue
            cells, cell_of = np.unique(rows // down * plane.shape[1] + columns // across, return_inverse=True)
            means = np.bincount(cell_of, values) / np.bincount(cell_of)
            plane[np.divmod(cells, plane.shape[1])] = self._quantised(means, component)

    def _levels(self, component: int) -> tuple[int, int]:
        """The code value of 0, and the number of codes from there to 1."""
        bits, is_chroma = self.layout.bits, component in (1, 2) and not self.layout.is_rgb
        if self.is_full_range or component == 3:
            return 2 ** (bits - 1) * is_chroma, 2**bits - 1
        zero, span = (128, 224) if is_chroma else (16, 219)
        return zero << bits - 8, span << bits - 8

    def _quantised(self, values: NDArray[Any], component: int) -> Samples:
        zero, span = self._levels(component)
        return np.asarray(np.clip(np.rint(values * span + zero), 0, 2**self.layout.bits - 1), self.layout.dtype)

    def _components(self, channels: Sequence[Values]) -> list[Values]:
        if self.layout.is_grey:
            return [channels[0]]
        r, g, b, *alpha = channels if len(channels) > 1 else [channels[0]] * 3
        if self.layout.is_rgb:
            return [r, g, b, *alpha]
        red, blue = LUMA_WEIGHTS[self.assumed_matrix]
        luma = red * r + (1 - red - blue) * g + blue * b
        return [luma, (b - luma) / (2 - 2 * blue), (r - luma) / (2 - 2 * red), *alpha]

    def _first_chroma(self) -> tuple[float, float]:
        """The row and column, in pixels, at which the first chroma sample lies."""
        down, across = self.layout.chroma_step
        top = self.siting in (ChromaLocation.TOPLEFT, ChromaLocation.TOP)
        centred = self.siting in (ChromaLocation.CENTER, ChromaLocation.TOP)
        return 0 if top else (down - 1) / 2, (across - 1) / 2 if centred else 0

    def _enlarged(self, chroma: NDArray[Any]) -> Values:
        if chroma.shape == self.size:
            return chroma
        (down, across), (row, column) = self.layout.chroma_step, self._first_chroma()
        placing = np.array([[across, 0, column], [0, down, row]], np.float64)
        return np.asarray(cv2.warpAffine(chroma, placing, self.size[::-1], borderMode=cv2.BORDER_REPLICATE))

    def _reduced(self, chroma: Values) -> Values:
        """The mean over each sample's own area."""
        (down, across), (row, column) = self.layout.chroma_step, self._first_chroma()
        along, upright = [
            np.clip((step + 1) / 2 - np.abs(np.arange(1 - step, step) - first), 0, 1) / step
            for step, first in ((across, column), (down, row))
        ]
        return np.asarray(
            cv2.sepFilter2D(chroma, -1, along, upright, borderType=cv2.BORDER_REPLICATE)[::down, ::across]
        )
