"""What the tests of single stages and of steadiness share."""

import cv2
import numpy as np

from drcn_engine.engine import Engine
from drcn_engine.footage import Settings
from drcn_engine.run.array_footage import ArrayFootage
from drcn_engine.storage.store import Store
from tests.scenes import SIZE, pan, texture

YS, XS = np.indices(SIZE, np.float32)


def oval(x, y, across, down):
    return ((XS - x) / across) ** 2 + ((YS - y) / down) ** 2 < 1


def block(left, top, right, bottom):
    return (left <= XS) & (right > XS) & (top <= YS) & (bottom > YS)


def grainy(frames, strength=0.01):
    return frames * (1 + strength * np.random.default_rng(1).standard_normal(frames.shape, np.float32))


def filmed(scene, places):
    """The middle of a scene 32 pixels larger than the frame, moved by each (x, y)."""
    shifts = (np.float32([[1, 0, -16 - x], [0, 1, -16 - y]]) for x, y in places)
    return np.stack([cv2.warpAffine(scene, shift, SIZE[::-1], flags=cv2.INTER_LANCZOS4) for shift in shifts])


def handheld(count):
    return [(3 * np.sin(t / 2), 2 * np.cos(t / 3)) for t in range(count)]


def subject_behind_a_post(count=12):
    """On a still camera, an orange disc moves left by 4 pixels a frame: the frames, the holes, and its inside."""
    bodies, insides = (np.stack([oval(104 - 4 * t, 48, r, r) for t in range(count)]) for r in (22, 18))
    skin = pan(texture((96, 220), 3) * np.float32([3, 1, 0.4]), count, 4)
    return np.where(bodies[..., None], skin, texture()), np.stack([block(70, 14, 88, 82)] * count), insides


def analysed(folder, truth, holes, *, holdouts=None, encoding="linear", proxy_side=None, **settings):
    plates = np.where(holes[..., None], np.float32([1, 0, 1]), truth)
    footage = ArrayFootage(plates, holes, holdouts, encoding=encoding)
    engine = Engine(footage, Settings(device="cpu", **settings), Store(folder), proxy_side=proxy_side)
    engine.analyse()
    return engine


def rendered(engine, truth, holes):
    result = truth.copy()
    for frame, hole, fill in zip(result, holes, engine.fills(range(len(truth))), strict=True):
        frame[hole] = fill.colour
    return result
