"""A figure that walks across a small scene, and the shadows that it may cast."""

import cv2
import numpy as np

from tests.scenes import pan, texture

SIZE, FRAMES = (108, 192), 12
FEET = 88
YS, XS = np.indices(SIZE, np.float32)


def figure(start=30, speed=8, frames=FRAMES, phase=0.0):
    """(T, H, W) bool."""
    bodies = np.zeros((frames, *SIZE), np.uint8)
    for t, body in enumerate(bodies):
        x, swing = start + speed * t, round(11 * np.sin(0.9 * t + phase))
        cv2.line(body, (x, 36), (x, 60), 1, 17)
        for end in ((x + swing, FEET - 3), (x - swing, FEET - 3), (x + 2 * swing, 46)):
            cv2.line(body, (x, 58), end, 1, 8)
    return bodies > 0


def cast(bodies, shear, squash, shift, blur):
    """(T, H, W) from 0 to 1."""
    place = np.array([[1, -shear, shear * FEET + shift], [0, squash, (1 - squash) * FEET]], float)
    shades = [cv2.warpAffine(body.astype(np.float32), place, SIZE[::-1]) for body in bodies]
    return np.stack([cv2.GaussianBlur(shade, (0, 0), blur) for shade in shades])


def on_ground(bodies):
    return cast(bodies, 0.6, -0.28, 0, 0.4)


def on_wall(bodies):
    return cast(bodies, 0, 1, 30, 3)


def pool(bodies, soft):
    """A shadow that is nothing like the figure, and trails from its feet."""
    away = np.stack([np.hypot((XS - XS[body].mean() - 14) / 28, (YS - FEET - 2) / 9) for body in bodies])
    return (np.exp(-(away**2)) if soft else away < 1).astype(np.float32)


def scene(speed=1.0, frames=FRAMES):
    still = texture((SIZE[0], SIZE[1] + 60), contrast=0.2)
    frames = pan(still, frames, speed, SIZE)
    return frames * (1 + np.random.default_rng(0).normal(0, 0.01, frames.shape).astype(np.float32))


def lit(truth, shade, blocked=0.6):
    return truth * (1 - shade[..., None] * np.float32(blocked) * np.float32([1, 0.97, 0.9]))
