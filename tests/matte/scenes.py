"""Balls on a textured ground, and a stand-in for the model that knows a ball by its colour."""

from types import SimpleNamespace

import cv2
import numpy as np

from drcn_engine.matte.model import CELL, Guess
from tests.shots import frame, read_image, write_image

SIZE = 160, 240
RED, BLUE, GREY = (0.9, 0.1, 0.1), (0.1, 0.2, 0.95), (0.6, 0.6, 0.6)


def ground(seed=0, size=SIZE):
    """(H, W, 3) display values, greenish."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).random(size, np.float32), (0, 0), 4)
    return (1 + 0.2 * (noise - noise.mean()) / noise.std())[..., None] * np.float32([0.3, 0.45, 0.25])


def disc(x, y, radius=16, size=SIZE):
    rows, columns = np.ogrid[: size[0], : size[1]]
    return np.hypot(columns - x, rows - y) <= radius


def painted(picture, *layers):
    picture = picture.copy()
    for mask, colour in layers:
        picture[mask] = colour
    return picture


def write_plate(folder, pictures, first=1):
    for number, picture in enumerate(pictures, first):
        write_image(folder / f"plate/p.{number:04d}.png", np.uint8(np.clip(picture, 0, 1) * 255))
    return folder / "plate"


def write_drawing(path, mask):
    return write_image(path, np.uint8(mask) * 255, "Y")


def mattes_of(summary):
    return [read_image(frame(summary.output, number))[..., 0] > 0 for number in summary.written]


def fits(matte, truth, most=2.5):
    """Whether the matte covers all of the object, and not much else."""
    return matte[truth].all() and matte.sum() <= most * truth.sum()


class ColourModel:
    """Exact, and quick enough for long shots. It counts the pictures that it is shown."""

    size, seen = 192, 0

    def see(self, picture):
        self.seen += 1
        return np.float32(picture[CELL // 2 :: CELL, CELL // 2 :: CELL]) / 255

    def _like(self, features, colours):
        near = np.any([np.abs(features - colour).max(axis=2) < 0.12 for colour in colours], axis=0)
        return Guess(np.where(near, 10, -10).astype(np.float32), 0.95, 9 if near.any() else -9, None)

    def prompt(self, features, prompts, earlier=None):
        """The connected patch of colour at a point, or at the middle of a box."""
        x, y = (np.mean(prompts[:2], axis=0)[:2] * len(features)).astype(int).clip(0, len(features) - 1)
        guess = self._like(features, [features[y, x]])
        labels = cv2.connectedComponents(np.uint8(guess.logits > 0))[1]
        guess.logits[labels != labels[y, x]] = -10
        return [guess]

    def remember(self, features, guess, hinted=False):
        inside = features[guess.logits > 0]
        known = [c for c in (RED, BLUE) if (np.abs(inside - c).max(axis=1) < 0.12).mean() > 0.1]
        return SimpleNamespace(colours=known)

    def recall(self, features, hinted, recent):
        return [self._like(features, hinted[-1].colours)]
