"""Following one object from frame to frame, on a crop that moves with it."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from drcn_engine.files.header import Window
from drcn_engine.matte.crops import crop_round, edges_reached, is_cropped, widened
from drcn_engine.matte.finding import box_prompts
from drcn_engine.matte.model import CELL, Features, Guess, Memory, Model
from drcn_engine.matte.pictures import Pictures
from drcn_engine.matte.shapes import Shape, centre_of, window_at
from drcn_engine.matte.tracks import GREY_SIZE, Outline, grey_of

TRACKING_SIZE = 384  # a crop round the object needs far less than the whole frames that the model was trained on
REMEMBERED = 12  # recent frames. With the hinted ones, that is under the 16 pointers that the model was trained with
# A guess that the model rates lower is not remembered, and must be near the last one. It will outline whatever has
# taken the object's place just as well as the object, but with a presence of 3 or less.
TRUSTED_QUALITY, TRUSTED_PRESENCE = 0.5, 4.0
RETURN_QUALITY, RETURN_PRESENCE = 0.7, 2.0  # a lost object is found again only if the model is this sure
SWELLING = 2.0  # over the largest that the object has been: a doubtful or new-found shape this large is something else
SLOW = 0.08  # of its crop, in a frame
ROOMIER = 1.5  # the crop for an object that ran out of the usual one
NEAR, FAR = 2.0, 5.0  # the crops in which a lost one is sought. In a wider one it would be too small to know


@dataclass(frozen=True)
class Look:
    """The model's answer for one crop."""

    outline: Outline
    features: Features
    guess: Guess

    @property
    def is_trusted(self) -> bool:
        return self.guess.quality >= TRUSTED_QUALITY and self.guess.presence >= TRUSTED_PRESENCE

    @property
    def is_sure(self) -> bool:
        return self.guess.quality >= RETURN_QUALITY and self.guess.presence >= RETURN_PRESENCE


def look_at(model: Model, pictures: Pictures, index: int, shape: Shape, wider: float = 1) -> Look:
    """A shape that is known, on the crop that it would be tracked on."""
    window, size = widened(crop_round(shape.bounds, pictures.frame), wider, pictures.frame), model.size
    picture = pictures.picture(pictures.numbers[index], window, (size, size))
    features, cropped = model.see(picture), shape.over(window, (size // CELL, size // CELL))
    guess = model.prompt(features, box_prompts(shape.bounds, window), cropped.logits)[0]
    return Look(Outline(cropped, grey_of(picture)), features, replace(guess, logits=cropped.logits))


class Follower:
    """Goes one way through the shot from a known shape. Frames are counted by index."""

    def __init__(self, model: Model, pictures: Pictures, index: int, start: Look, seed: Sequence[Memory] = ()) -> None:
        """`seed` is how the object looked where it was first hinted at, if that is not here."""
        self._model, self._pictures, self._frame = model, pictures, pictures.frame
        self.hinted = [*seed, model.remember(start.features, start.guess, hinted=True)]
        self._recent = deque[Memory](maxlen=REMEMBERED)
        self._start, self._largest = (index, start.outline.shape), start.outline.shape.area
        self._from_afar: dict[float, Memory] = {}
        self.index, self.last = index, start.outline  # where the object was last seen
        self.speed = np.zeros(2)  # (x, y) pixels a frame, in the direction of travel
        self.misses = 0

    @property
    def is_steady(self) -> bool:
        """Whether the object has been seen to move slowly enough to be found two frames on."""
        slow = np.abs(self.speed) < SLOW * np.array(self.last.shape.window[2:])
        return bool(self._recent and not self.misses and slow.all())

    def advance(self, index: int) -> Look | None:
        """The object on a further frame, if it shows."""
        last, frames = self.last.shape, abs(index - self.index)
        if self.misses:
            look = self._search(index, *self._where_next())
        else:
            window = crop_round(last.bounds, self._frame, self.speed * frames, last.window)
            look = self.find(index, window) or self._search(index, widened(window, NEAR, self._frame), NEAR)
        if not look:
            self.misses += 1
            return None
        shape = look.outline.shape
        self.speed = np.zeros(2) if self.misses else (centre_of(shape.bounds) - centre_of(last.bounds)) / frames
        self.index, self.last, self.misses = index, look.outline, 0
        if look.is_trusted:
            self._recent.appendleft(self._model.remember(look.features, look.guess))
            self._largest = max(self._largest, shape.area)
        return look

    def find(self, index: int, window: Window) -> Look | None:
        """The object in a crop, or in a roomier one if it runs out of that."""
        look = self._look(index, window, self.hinted, list(self._recent))
        if look and is_cropped(look.outline.shape, self._frame):
            second = self._look(index, widened(window, ROOMIER, self._frame), self.hinted, list(self._recent))
            look = second if second and second.is_sure else look
        return look if look and (look.is_trusted or self._is_plausible(look.outline.shape)) else None

    def blank(self, index: int, window: Window) -> Outline:
        """The picture in a window, for a shape to be carried to."""
        picture = self._pictures.picture(self._pictures.numbers[index], window, (GREY_SIZE, GREY_SIZE))
        return Outline(Shape(window, np.zeros_like(self.last.shape.logits)), grey_of(picture))

    def _is_plausible(self, shape: Shape) -> bool:
        last = self.last.shape.bounds
        near = np.abs(centre_of(shape.bounds) - centre_of(last)) < last[2:] + 2 * np.abs(self.speed)
        return bool(near.all()) and shape.area < SWELLING * self._largest

    def _look(self, index: int, window: Window, hinted: Sequence[Memory], recent: Sequence[Memory] = ()) -> Look | None:
        size = self._model.size
        picture = self._pictures.picture(self._pictures.numbers[index], window, (size, size))
        features = self._model.see(picture)
        guess = self._model.recall(features, hinted, recent)[0]
        shape = Shape(window, guess.logits)
        return Look(Outline(shape, grey_of(picture)), features, guess) if guess.presence > 0 and shape.area else None

    def _search(self, index: int, window: Window, wider: float) -> Look | None:
        """The model goes by size in the crop, so it is reminded of the object in one that is as much wider."""
        if wider not in self._from_afar:
            start = look_at(self._model, self._pictures, *self._start, wider)
            self._from_afar[wider] = self._model.remember(start.features, start.guess, hinted=True)
        glimpse = self._look(index, window, [self._from_afar[wider]])
        if (
            not glimpse
            or glimpse.guess.quality < TRUSTED_QUALITY
            or glimpse.outline.shape.area > SWELLING * self._largest
        ):
            return None
        closer = crop_round(glimpse.outline.shape.bounds, self._frame, last=self.last.shape.window)
        look = self._look(index, closer, self.hinted)
        return look if look and look.is_sure and look.outline.shape.shared(glimpse.outline.shape) else None

    def _where_next(self) -> tuple[Window, float]:
        """By turns near the place where the object was lost, far round it, and over each part of the frame."""
        usual, (lap, turn) = self.last.shape.window, divmod(self.misses, 3)
        near, far = widened(usual, NEAR, self._frame), widened(usual, FAR, self._frame)
        # What left by the frame's edge comes back there, and a look-alike elsewhere is something else.
        if turn == 2 or near == far or edges_reached(self.last.shape, self._frame).any():
            return near, NEAR
        if turn == 1:
            return far, FAR
        counts = np.ceil(np.divide(self._frame[2:], far[2:])).astype(int)
        place = np.array([lap % counts[0], lap // counts[0] % counts[1]])
        return window_at((place + 0.5) / counts * self._frame[2:], np.array(far[2:]), self._frame), FAR
