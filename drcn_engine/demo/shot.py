"""Films the demo's set: scene-linear frames with Rec.709 primaries."""

from dataclasses import dataclass

import cv2
import numpy as np

from drcn_engine.demo.camera import Camera, Image
from drcn_engine.demo.card import rgb
from drcn_engine.demo.street import build_street
from drcn_engine.demo.walker import shadow_layer, walker_layer

FPS = 24
SHUTTER = np.linspace(-0.25, 0.25, 5) / FPS  # 180 degrees
SHADOW = rgb(0.8, 0.77, 0.68)  # the share of the pavement's light that the figure takes


@dataclass(frozen=True)
class Frame:
    plate: Image  # (H, W, 3)
    matte: Image  # (H, W, 1): the figure's coverage, with its motion blur but not its shadow
    truth: Image  # (H, W, 3): the same take with nobody in it


class Shot:
    """One second of action, whatever the number of frames."""

    def __init__(self, width: int, frames: int) -> None:
        self.camera, self.frames = Camera(width), frames
        self.street = build_street(self.camera)

    def frame(self, index: int) -> Frame:
        camera, seconds = self.camera, (index - self.frames // 2) / self.frames
        size = camera.height, camera.width
        street, shadow, *exposures = np.zeros((2 + len(SHUTTER), *size, 4), np.float32)
        for layer in self.street:
            camera.film(layer, seconds, street)
        for moment, exposure in zip(seconds + SHUTTER, exposures, strict=True):
            walker = walker_layer(camera, float(moment))
            camera.film(walker, moment, exposure)
            if moment == seconds:
                camera.film(shadow_layer(camera, walker), moment, shadow)
        figure = sum(exposures[1:], exposures[0]) / len(exposures)
        truth, matte = _flared(street[..., :3]), figure[..., 3:]
        speckle = np.random.default_rng(index).standard_normal((*size, 3), np.float32)
        grain = cv2.GaussianBlur(speckle, (3, 3), 0.55) * rgb(0.011, 0.009, 0.014)
        spoilt = truth * (1 - SHADOW * shadow[..., :3]) * (1 - matte) + figure[..., :3]
        plate, truth = (light + grain * np.sqrt(light + 0.004) for light in (spoilt, truth))
        return Frame(plate, matte, truth)


def _flared(light: Image) -> Image:
    """Scatter a little of the light widely, as glass does."""
    height, width = light.shape[:2]
    small = cv2.resize(light, (width // 4, height // 4), interpolation=cv2.INTER_AREA)
    tight, wide = (cv2.GaussianBlur(small, (0, 0), width / share) for share in (700, 150))
    return np.asarray(0.9 * light + cv2.resize(0.05 * (tight + wide), (width, height)))
