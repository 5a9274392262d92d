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

REMEMBERED = 12  # recent frames. With the hinted ones, that is under the 16 pointers that the model was trained with
TRUSTED = 0.5  # a guess that the model rates lower is used, but not remembered
RETURN_QUALITY, RETURN_PRESENCE = 0.7, 2.0  # a lost object is found again only if the model is this sure
WIDER = 2.0  # for a second look
SEARCH = 5.0  # the widest crop over the usual one in which an object is still large enough to know


@dataclass(frozen=True)
class Look:
    """The model's answer for one crop."""

    outline: Outline
    features: Features
    guess: Guess


def look_at(model: Model, pictures: Pictures, index: int, shape: Shape) -> Look:
    """A shape that is known, on the crop that it would be tracked on."""
    window, size = crop_round(shape.bounds, pictures.frame), model.size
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
        self.index, self.last = index, start.outline  # where the object was last seen
        self.speed = np.zeros(2)  # (x, y) pixels a frame, in the direction of travel
        self.misses = 0

    def crop(self, index: int) -> Window:
        travel = self.speed * abs(index - self.index)
        return crop_round(self.last.shape.bounds, self._frame, travel, self.last.shape.window)

    def advance(self, index: int) -> Look | None:
        """The object on a further frame, if it shows."""
        look = self._search(index) if self.misses else self.find(index, self.crop(index))
        if not look:
            self.misses += 1
            return None
        moved = centre_of(look.outline.shape.bounds) - centre_of(self.last.shape.bounds)
        self.speed = np.zeros(2) if self.misses else moved / abs(index - self.index)
        self.index, self.last, self.misses = index, look.outline, 0
        if look.guess.quality >= TRUSTED:
            self._recent.appendleft(self._model.remember(look.features, look.guess))
        return look

    def find(self, index: int, window: Window) -> Look | None:
        """An object that is missing from the crop, or runs out of it, gets a second and wider look."""
        look, wider = self._look(index, window), widened(window, WIDER, self._frame)
        if wider != window and (not look or is_cropped(look.outline.shape, self._frame)):
            return self._look(index, wider) or look
        return look

    def blank(self, index: int, window: Window) -> Outline:
        """The picture in a window, for a shape to be carried to."""
        picture = self._pictures.picture(self._pictures.numbers[index], window, (GREY_SIZE, GREY_SIZE))
        return Outline(Shape(window, np.zeros_like(self.last.shape.logits)), grey_of(picture))

    def _look(self, index: int, window: Window) -> Look | None:
        size = self._model.size
        picture = self._pictures.picture(self._pictures.numbers[index], window, (size, size))
        features = self._model.see(picture)
        guess = self._model.recall(features, self.hinted, list(self._recent))[0]
        shape = Shape(window, guess.logits)
        return Look(Outline(shape, grey_of(picture)), features, guess) if guess.presence > 0 and shape.area else None

    def _search(self, index: int) -> Look | None:
        look = self._look(index, self._search_window())
        if not look or look.guess.quality < RETURN_QUALITY or look.guess.presence < RETURN_PRESENCE:
            return None
        return self._look(index, crop_round(look.outline.shape.bounds, self._frame, last=self._usual_at(look)))

    def _usual_at(self, look: Look) -> Window:
        return window_at(centre_of(look.outline.shape.bounds), np.array(self.last.shape.window[2:]), self._frame)

    def _search_window(self) -> Window:
        """By turns near the place where the object was lost, far round it, and over each part of the frame."""
        usual = self.last.shape.window
        turn, round_ = self.misses % 3, self.misses // 3
        # What left by the frame's edge comes back there, and a look-alike elsewhere is something else.
        if turn == 1 or edges_reached(self.last.shape, self._frame).any():
            return widened(usual, WIDER, self._frame)
        far = widened(usual, SEARCH, self._frame)
        if turn == 2:
            return far
        counts = np.ceil(np.divide(self._frame[2:], far[2:]) * 1.2 - 0.2).astype(int)
        place = np.array([round_ % counts[0], round_ // counts[0] % counts[1]])
        return window_at((place + 0.5) / counts * self._frame[2:], np.array(far[2:]), self._frame)
