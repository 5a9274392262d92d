"""Small pictures whose truth is known."""

import cv2
import numpy as np

from drcn_engine.invent import invent

SIZE = 200, 260


def noise(sigma, strength, seed=0, size=SIZE):
    grey = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal(size, np.float32), (0, 0), sigma)
    return np.dstack([grey * (strength / grey.std())] * 3)


def ellipse(centre=(130, 100), radii=(20, 44), size=SIZE):
    return cv2.ellipse(np.zeros(size, np.uint8), centre, radii, 0, 0, 360, 1, -1) > 0


def tiles(size=SIZE, lean=0.45):
    """Spots and joints on a wall that recedes, so that no shift repeats it."""
    y, x = (np.indices(size, np.float32) - np.float32(size)[:, None, None] / 2) / size[0]
    across, down = (np.cos(45 * axis / (1 + lean * x + 0.5 * lean * y)) for axis in (x, y))
    grey = 0.5 + 0.15 * np.tanh(5 * (across * down - 0.3)) - 0.1 * np.tanh(8 * (down - 0.8))
    return np.dstack([grey, 0.9 * grey, 0.7 * grey]).astype(np.float32) + noise(0.5, 0.004, size=size)


def filled(truth, missing, valid=None):
    picture = np.where(missing[..., None], np.float32(np.nan), truth)
    picture[missing] = invent(picture, missing, ~missing if valid is None else valid).colour
    return picture


def rms(values):
    return float(np.sqrt(np.mean(values**2)))


def strength(picture, where, sigma):
    return rms((picture - cv2.GaussianBlur(picture, (0, 0), sigma))[where])
