"""From hints to the shapes that they mean, each on its own frame."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import cv2
import numpy as np

from drcn_engine.errors import InputError
from drcn_engine.files.header import Window
from drcn_engine.footage import Mask
from drcn_engine.matte.crops import LEAST_SIDE, crop_round, is_cropped
from drcn_engine.matte.hints import Box, Drawn, Hint, NotPoint, Point
from drcn_engine.matte.model import BOTTOM_RIGHT, INSIDE, OUTSIDE, TOP_LEFT, Features, Guess, Model, Prompt
from drcn_engine.matte.pictures import Pictures
from drcn_engine.matte.shapes import SURE, Shape, window_at

POINTING_SIZE = 1024  # only at its trained size does it offer the whole person for a point on a shirt
BOXING_SIZE = 640  # all the tracking rests on this one frame, so it gets more
DRAWN_CELLS = 256
ZOOM = 4  # between tries at a point on something too small to see
CRISP = 0.8  # a guess is a real outline if this share of it is left when the threshold goes from -1 to 1
SPLIT = 0.2  # of a shape's side: the widest gap, as behind a railing, between pieces of one object
SCENERY = 0.3  # a shape that covers this share of the frame's rim is the set, and no object
LIKELY = 0.15  # a not-point takes away the larger thing round its part only if the model's rating is above this
SMALL = 32  # cells: a shape that spans fewer is found again on a crop
DRAWN_GAP = 0.02  # of the frame's long side: drawn pieces that are nearer than this are one object
# A drawing is rough if a thing lies inside it, spans much of it each way, and seldom comes close to its outline.
RINGED, FILLS, TRACED = 0.85, 0.5, 0.3
CLOSE_CELLS = 6
MOST_OBJECTS = 100


@dataclass(frozen=True, eq=False)
class Wanted:
    """Something to matte."""

    hint: Hint
    shapes: Sequence[Shape]  # what the hint could mean, the likeliest first


@dataclass
class Found:
    wanted: list[Wanted] = field(default_factory=list)  # drawn mattes, then boxes, then points
    unwanted: dict[int, list[Shape]] = field(default_factory=dict)  # by frame
    traced: dict[int, Mask] = field(default_factory=dict)  # by frame: what was drawn closely, at full size


def prompt_at(x: float, y: float, label: int, window: Window) -> Prompt:
    return Prompt((x - window.x) / window.width, (y - window.y) / window.height, label)


def box_prompts(box: Window, window: Window) -> list[Prompt]:
    corners = (box.x, box.y, TOP_LEFT), (box.x + box.width, box.y + box.height, BOTTOM_RIGHT)
    return [prompt_at(*corner, window) for corner in corners]


class Finder:
    def __init__(self, pictures: Pictures, model_of_size: Callable[[int], Model]) -> None:
        self._pictures, self._frame, self._model = pictures, pictures.frame, model_of_size
        self._features = lru_cache(2)(self._see)

    def find(self, hints: Sequence[Hint], drawings: Mapping[Drawn, Mask], done: Callable[[], None]) -> Found:
        """`hints` are in the canvas's coordinates. `done` is called after each frame that has some."""
        found = Found()
        for number in dict.fromkeys(hint.frame for hint in hints):
            here = [hint for hint in hints if hint.frame == number]
            points = [hint for hint in here if isinstance(hint, Point | NotPoint)]
            wanted = []
            for drawn in (hint for hint in here if isinstance(hint, Drawn)):
                for piece, shape in self._pieces(drawn, drawings[drawn]):
                    ringed = self._ringed(number, shape)
                    wanted.append(Wanted(drawn, [ringed or shape]))
                    if not ringed:
                        found.traced[number] = piece | found.traced.get(number, False)
            wanted += [Wanted(hint, [self._in_box(hint, points)]) for hint in here if isinstance(hint, Box)]
            for point in (hint for hint in points if isinstance(hint, Point)):
                if not any(earlier.shapes[0].holds(point.x, point.y) for earlier in wanted):
                    wanted.append(Wanted(point, self._object_at(point)))
            spared = (self._spared(hint, here, wanted) for hint in points if isinstance(hint, NotPoint))
            found.unwanted[number] = [shape for shape in spared if shape]
            found.wanted += wanted
            done()
        found.wanted.sort(key=lambda wanted: [Drawn, Box, Point].index(type(wanted.hint)))
        return found

    def _see(self, number: int, window: Window, size: int) -> Features:
        return self._model(size).see(self._pictures.picture(number, window, (size, size)))

    def _pieces(self, hint: Drawn, drawing: Mask) -> Iterator[tuple[Mask, Shape]]:
        reach = 1 + round(DRAWN_GAP * max(self._frame.shape))
        count, labels = cv2.connectedComponents(cv2.dilate(drawing.view(np.uint8), np.ones((reach, reach), np.uint8)))
        if count - 1 > MOST_OBJECTS:
            raise InputError(f"{hint} has {count - 1} separate shapes, past the limit of {MOST_OBJECTS}. Clean it up.")
        for label in range(1, count):
            piece = drawing & (labels == label)
            window = crop_round(Window(*cv2.boundingRect(piece.view(np.uint8))), self._frame)
            yield piece, Shape.of_mask(piece[self._frame.overlap(window)], window, DRAWN_CELLS)

    def _ringed(self, number: int, drawn: Shape) -> Shape | None:
        """The object that a rough drawing goes round. Tracked as it is, the drawing would swell and slide off it."""
        thing = self._boxed(number, drawn.bounds, ())
        if not thing.area or thing.shared(drawn) < RINGED * thing.area:
            return None
        within = thing.over(drawn.window, (DRAWN_CELLS, DRAWN_CELLS)).mask
        depth = cv2.distanceTransform(drawn.mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        rim = within > cv2.erode(within.view(np.uint8), np.ones((3, 3), np.uint8))
        fills = (np.divide(thing.bounds[2:], drawn.bounds[2:]) > FILLS).all()
        return thing if fills and rim.any() and (depth[rim] < CLOSE_CELLS).mean() < TRACED else None

    def _in_box(self, hint: Box, points: Iterable[Point | NotPoint]) -> Shape:
        across, down = sorted((hint.x0, hint.x1)), sorted((hint.y0, hint.y1))
        (left, right), (top, bottom) = np.clip(across, 0, self._frame.width), np.clip(down, 0, self._frame.height)
        box = Window(round(left), round(top), max(round(right - left), 1), max(round(bottom - top), 1))
        shape = self._boxed(hint.frame, box, [p for p in points if left <= p.x <= right and top <= p.y <= bottom])
        if not shape.area:
            raise InputError(f"Nothing was found in {hint}. Fit the box closely round the object, or add a --point.")
        return shape

    def _boxed(self, number: int, box: Window, points: Iterable[Point | NotPoint]) -> Shape:
        window = crop_round(box, self._frame)
        features = self._features(number, window, BOXING_SIZE)
        prompts = box_prompts(box, window)
        prompts += [prompt_at(p.x, p.y, INSIDE if isinstance(p, Point) else OUTSIDE, window) for p in points]
        return Shape(window, self._model(BOXING_SIZE).prompt(features, prompts)[0].logits)

    def _under(self, point: Point | NotPoint, window: Window) -> list[tuple[Shape, Guess]]:
        """What the point could mean: the model's best guess and its other crisp ones, the largest first."""
        features = self._features(point.frame, window, POINTING_SIZE)
        guesses = self._model(POINTING_SIZE).prompt(features, [prompt_at(point.x, point.y, INSIDE, window)])
        options = [(Shape(window, guess.logits), guess) for guess in guesses]
        others = [(shape, g) for shape, g in options[1:] if _is_crisp(shape) and shape.holds(point.x, point.y)]
        options[1:] = [(_joined_to(shape, point), guess) for shape, guess in others]
        return sorted((option for option in options if option[0].area), key=lambda option: -option[0].area)

    def _object_at(self, point: Point) -> list[Shape]:
        """Where the point finds only the set, it is on something too small to see, so the search closes in."""
        window, scenery = self._frame, list[Shape]()
        while True:
            shapes = [shape for shape, _ in self._under(point, window)]
            objects = [shape for shape in shapes if not _is_scenery(shape) and not is_cropped(shape, self._frame)]
            scenery = scenery or shapes
            if objects or max(window.shape) < ZOOM * LEAST_SIDE * 2:
                break
            window = window_at(np.array([point.x, point.y]), np.full(2, max(window.shape) / ZOOM), self._frame)
        if not (shapes := objects or scenery):
            raise InputError(f"Nothing was found at {point}. Give a --box round the object.")
        if np.divide(shapes[0].bounds[2:], shapes[0].pitch).max() < SMALL:
            closer = self._boxed(point.frame, shapes[0].bounds, [point])
            shapes[0] = closer if closer.area else shapes[0]
        return shapes

    def _spared(self, point: NotPoint, hints: Iterable[Hint], wanted: Iterable[Wanted]) -> Shape | None:
        """The largest thing under the point that takes nothing which the frame's other hints ask for."""
        points = [hint for hint in hints if isinstance(hint, Point)]
        asked = [entry.shapes[0] for entry in wanted]
        options = self._under(point, self._frame)
        best = max((guess.quality for _, guess in options), default=0)
        for shape, guess in options:
            takes = any(shape.holds(p.x, p.y) for p in points) or any(shape.shared(s) > s.area / 2 for s in asked)
            if guess.quality >= min(LIKELY, best) and not takes:
                return shape
        return None


def _is_crisp(shape: Shape) -> bool:
    return bool(np.count_nonzero(shape.logits > 1) >= CRISP * np.count_nonzero(shape.logits > -1))


def _joined_to(shape: Shape, point: Point | NotPoint) -> Shape:
    """Without far pieces: the model also offers a group of things that are alike."""
    reach = 1 + round(SPLIT * np.sqrt(np.count_nonzero(shape.mask)))
    labels = cv2.connectedComponents(cv2.dilate(shape.mask.view(np.uint8), np.ones((reach, reach), np.uint8)))[1]
    column, row = (np.subtract((point.x, point.y), shape.window[:2]) / shape.pitch).astype(int)
    return Shape(shape.window, np.where(shape.mask & (labels != labels[row, column]), np.float32(-SURE), shape.logits))


def _is_scenery(shape: Shape) -> bool:
    rim = np.concatenate([shape.mask[[1, -2]].ravel(), shape.mask[:, [1, -2]].ravel()])
    return bool(rim.mean() > SCENERY)
