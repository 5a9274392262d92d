"""From the shapes that the hints mean to each object's track through its take."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from drcn_engine.errors import InputError
from drcn_engine.files.header import Window
from drcn_engine.matte.finding import Found, Wanted
from drcn_engine.matte.following import Follower, Look, look_at
from drcn_engine.matte.hints import Drawn, Point
from drcn_engine.matte.model import Memory, Model
from drcn_engine.matte.pictures import Pictures
from drcn_engine.matte.shapes import Shape
from drcn_engine.matte.tracks import Outline, Track

SAME_OBJECT = 0.3  # a hint corrects a track if they share this much of the smaller one, and else starts another
AGREED = 0.9  # the overlap at which a correction has nothing more to change
REMNANT = 0.1  # a not-point that leaves less than this share of a shape has ended its track
CARRIED_CELLS = 5  # how far apart the shapes carried from both sides may lie, for a frame to go without the model


class Tracker:
    """Frames are counted by their index in `pictures.numbers`."""

    def __init__(
        self, model: Model, pictures: Pictures, found: Found, spill: Path, progress: Callable[[int, int], None]
    ) -> None:
        """The tracks are kept in the folder `spill`. `progress` gets the frames done and their total."""
        self._model, self._pictures, self._spill, self._progress = model, pictures, spill, progress
        self._indices = {number: index for index, number in enumerate(pictures.numbers)}
        self._pending = list(found.wanted)
        # Every frame with a hint is here, and is never skipped.
        self._unwanted = {self._indices[number]: shapes for number, shapes in found.unwanted.items()}
        self.tracks: list[Track] = []
        # Hints on different frames are most often about one object.
        self._expected = max(Counter(wanted.hint.frame for wanted in found.wanted).values())
        self._visited: set[int] = set()  # by the track in hand

    def run(self) -> list[Track]:
        while self._pending:
            wanted = self._pending.pop(0)
            index, shape = self._indices[wanted.hint.frame], wanted.shapes[0]
            for unwanted in self._unwanted[index]:
                shape = shape.minus(unwanted)
            if shape.area > REMNANT * wanted.shapes[0].area:
                self._track(wanted, index, self._look_at(index, shape))
        if not self.tracks:
            raise InputError("The --not-point hints leave nothing to matte. Move them off the object.")
        return self.tracks

    def _track(self, wanted: Wanted, index: int, start: Look) -> None:
        track = Track(self._spill / str(len(self.tracks)))
        self._visited = set()
        self.tracks.append(track)
        track.put(index, start.outline)
        self._visit(index)
        self._note_hints(track, index, [wanted])
        self._follow(track, Follower(self._model, self._pictures, index, start), 1)
        if (now := track.get(index)) and now.shape.area != start.outline.shape.area:  # a later hint added to it
            start = self._look_at(index, now.shape)
        self._follow(track, Follower(self._model, self._pictures, index, start), -1)

    def _note_hints(self, track: Track, index: int, used: Iterable[Wanted]) -> None:
        track.hinted.add(index)
        if self._unwanted[index] or any(isinstance(wanted.hint, Drawn) for wanted in used):
            track.settled.add(index)

    def _follow(self, track: Track, follower: Follower, step: int) -> None:
        seed, skipped = follower.hinted, None
        for index in self._onwards(follower.index, step):
            self._visit(index)
            if not skipped and follower.is_steady and index not in self._unwanted and self._goes_on(index, step):
                skipped = follower.last
                continue
            was_lost, look = follower.misses > 0, follower.advance(index)
            track.put(index, look.outline if look else None)
            if skipped:
                track.put(index - step, self._between(follower, index - step, skipped, look))
                skipped = None
            if look and was_lost:  # it was coming out from behind something before the search was sure of it
                self._redo(track, Follower(self._model, self._pictures, index, look, seed), -step)
            if look and index in self._unwanted:
                if not (corrected := self._correct(track, index, look.outline.shape, seed, -step)):
                    return
                follower = corrected

    def _visit(self, index: int) -> None:
        self._visited.add(index)
        begun, frames = len(self.tracks), len(self._indices)
        self._progress((begun - 1) * frames + len(self._visited), max(self._expected, begun) * frames)

    def _onwards(self, index: int, step: int) -> Iterator[int]:
        """The frames after this one, up to a cut."""
        while self._goes_on(index, step):
            index += step
            yield index

    def _goes_on(self, index: int, step: int) -> bool:
        numbers = self._pictures.numbers
        for ahead in (index + step, index + 2 * step):
            if 0 <= ahead < len(numbers):
                self._pictures.read_ahead(numbers[ahead])
        return 0 <= index + step < len(numbers) and not self._pictures.is_cut(numbers[index], numbers[index + step])

    def _between(self, follower: Follower, index: int, before: Outline, after: Look | None) -> Outline | None:
        """A frame that was skipped. If the shapes on both sides move to the same place, the model is not needed."""
        window = before.shape.window
        if after:
            window = Window(*(np.add(window, after.outline.shape.window) // 2).tolist())
            blank = follower.blank(index, window)
            one, other = blank.carried_from(before), blank.carried_from(after.outline)
            if _agree(one, other):
                return Outline(Shape(window, np.maximum(one.logits, other.logits)), blank.grey)
        look = follower.find(index, window)
        return look.outline if look else None

    def _correct(self, track: Track, index: int, tracked: Shape, seed: list[Memory], back: int) -> Follower | None:
        """Apply a frame's hints, there and on the frames that led to it. None if they end the track."""
        shape, used = self._with_wanted(index, tracked)
        spared = [unwanted for unwanted in self._unwanted[index] if unwanted.shared(shape)]
        for unwanted in spared:
            shape = shape.minus(unwanted)
            self._take_back(track, Follower(self._model, self._pictures, index, self._look_at(index, unwanted)), back)
        self._note_hints(track, index, used)
        if shape.area < REMNANT * tracked.area:
            track.put(index, None)
            return None
        look = self._look_at(index, shape)
        track.put(index, look.outline)
        if shape.shared(tracked) < AGREED * shape.area or (not spared and shape.overlap(tracked) < AGREED):
            self._redo(track, Follower(self._model, self._pictures, index, look, seed), back)
        return Follower(self._model, self._pictures, index, look, seed)

    def _with_wanted(self, index: int, tracked: Shape) -> tuple[Shape, list[Wanted]]:
        """The shape after the hints on this frame that are about the same object, and those hints, now used up."""
        shape, used = tracked, []
        for wanted in [wanted for wanted in self._pending if self._indices[wanted.hint.frame] == index]:
            meant = max(wanted.shapes, key=tracked.overlap)
            if meant.shared(tracked) >= SAME_OBJECT * min(meant.area, tracked.area):
                self._pending.remove(wanted)
                used.append(wanted)
                shape = meant if shape is tracked and _replaces(wanted, meant, tracked) else shape.plus(meant)
        return shape, used

    def _redo(self, track: Track, follower: Follower, step: int) -> None:
        """Track back from a better shape, until it is lost or there is nothing to gain."""
        for index in self._back(follower, step, track.settled):
            look, earlier = follower.advance(index), track.get(index)
            if not look or (earlier and earlier.shape.overlap(look.outline.shape) >= AGREED):
                return
            if earlier and index in track.hinted:  # a point or a box may have missed a part, but what it found stays
                look = self._look_at(index, look.outline.shape.plus(earlier.shape))
            track.put(index, look.outline)

    def _take_back(self, track: Track, follower: Follower, step: int) -> None:
        """Track an unwanted thing back, and clear it from the frames on which the matte had strayed to it."""
        for index in self._back(follower, step, track.hinted):
            look, earlier = follower.advance(index), track.get(index)
            if not look or not earlier:
                return
            unwanted = look.outline.shape
            if earlier.shape.shared(unwanted) < REMNANT * min(earlier.shape.area, unwanted.area):
                return
            left = earlier.shape.minus(unwanted)
            track.put(index, Outline(left, earlier.grey) if left.area >= REMNANT * earlier.shape.area else None)

    def _back(self, follower: Follower, step: int, stops: set[int]) -> Iterator[int]:
        """The frames already tracked that lie this way, up to a stop."""
        return itertools.takewhile((self._visited - stops).__contains__, self._onwards(follower.index, step))

    def _look_at(self, index: int, shape: Shape) -> Look:
        return look_at(self._model, self._pictures, index, shape)


def _replaces(wanted: Wanted, meant: Shape, tracked: Shape) -> bool:
    """A point only adds, and so does a box round a part that was missed."""
    if isinstance(wanted.hint, Point):
        return False
    return isinstance(wanted.hint, Drawn) or meant.shared(tracked) > tracked.area / 2


def _agree(one: Shape, other: Shape) -> bool:
    """Whether no cell of either lies far from the other."""
    for near, far in ((one, other), (other, one)):
        distances = cv2.distanceTransform((~near.mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        if not far.area or distances[far.mask].max() > CARRIED_CELLS:
            return False
    return True
