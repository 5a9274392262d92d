"""The plate as the model should see it: small 8-bit display pictures of any window of any frame."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.files.header import Window
from drcn_engine.footage import Encoding, Pixels
from drcn_engine.matte.cuts import is_cut

Picture = NDArray[np.uint8]  # (H, W, 3) display RGB
KEPT_FRAMES = 6
PROXY = 160  # pixels a side, for exposure and cuts
OVERSAMPLING = 2  # of a window that is much larger than its picture, only so many samples a pixel are read
KEY = 0.15  # where the mean of the light's logarithm is put
LOG_STOPS = 12  # from 0 to 1. Cineon has 11 and LogC3 13: near enough for a picture that is only looked at
LOG_BLACK = 0.07  # a little under the black of those curves
GAMMA = 2.2
_BRIGHTEST = float(np.finfo(np.float16).max)


class Pictures:
    """Windows count from the top left of the canvas. Close it to free the frames."""

    def __init__(
        self, read: Callable[[int], Pixels], numbers: Sequence[int], size: tuple[int, int], encoding: Encoding
    ) -> None:
        """`read` gives a frame as (H, W, 3), where `size` is (H, W)."""
        self.numbers, self.frame, self._encoding = numbers, Window(0, 0, size[1], size[0]), encoding
        self._read, self._pool = read, ThreadPoolExecutor(2, "drcn-read")
        self._decoding = lru_cache(KEPT_FRAMES)(self._decode)
        self._proxy = lru_cache(KEPT_FRAMES)(self._light_of_frame)
        self._cuts: dict[int, bool] = {}

    def read_ahead(self, number: int) -> None:
        self._decoding(number)

    def picture(self, number: int, window: Window, size: tuple[int, int]) -> Picture:
        """The window, stretched to (h, w) `size`."""
        return self._shown(number, self._light(number, window, size))

    def is_cut(self, one: int, other: int) -> bool:
        """Whether these neighbouring frames belong to different takes."""
        if (later := max(one, other)) not in self._cuts:
            self._cuts[later] = is_cut(*(self._shown(n, self._proxy(n)) for n in sorted((one, other))))
        return self._cuts[later]

    @property
    def cuts(self) -> list[int]:
        """The first frame of each new take that has been met."""
        return sorted(number for number, cut in self._cuts.items() if cut)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._decoding.cache_clear()

    def _decode(self, number: int) -> Future[Pixels]:
        return self._pool.submit(self._read, number)

    def _light_of_frame(self, number: int) -> NDArray[np.float32]:
        return self._light(number, self.frame, (PROXY, PROXY))

    def _light(self, number: int, window: Window, size: tuple[int, int]) -> NDArray[np.float32]:
        """(h, w, 3): linear light, or display values as they are."""
        down, across = np.maximum(np.floor_divide(window.shape, size) // OVERSAMPLING, 1)
        pixels = self._decoding(number).result()[self.frame.overlap(window)]
        samples = pixels[down // 2 :: down, across // 2 :: across].astype(np.float32)
        samples = np.fmin(np.fmax(samples, 0, out=samples), _BRIGHTEST if self._encoding == "linear" else 1)
        kernel = cv2.INTER_AREA if min(window.shape) > min(size) else cv2.INTER_LINEAR
        values = np.asarray(cv2.resize(samples, size[::-1], interpolation=kernel), np.float32)
        if self._encoding == "log":
            return np.asarray(np.maximum(np.exp2((values - LOG_BLACK) * LOG_STOPS) - 1, 0), np.float32)
        return values

    def _shown(self, number: int, light: NDArray[np.float32]) -> Picture:
        """Each frame is exposed by itself, so that a dark plate, a fade and a lightning flash all look ordinary."""
        if self._encoding != "display":
            levels = self._proxy(number).mean(axis=2)
            levels = levels[levels > levels.mean() / 1000]  # blanking and empty sky would drag the mean down
            light = light * np.float32(KEY / np.exp(np.log(levels).mean()) if levels.size else 1)
            light = (light / (1 + light)) ** np.float32(1 / GAMMA)
        return np.asarray(cv2.convertScaleAbs(light, alpha=255), np.uint8)
