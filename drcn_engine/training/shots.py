"""Training shots: a scene, photographed anew in HDR, with a matte over it and the answer kept."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from drcn_engine.footage import CleanFrame, Encoding, Mask, Masks, Pixels
from drcn_engine.storage.store import key_of
from drcn_engine.training.architecture import clouds
from drcn_engine.training.masks import make_masks
from drcn_engine.training.recipe import Data
from drcn_engine.training.scenes import CELL, Rng, Scene, clip_scene, layered_scene, pixel_grid, wander
from drcn_engine.training.sources import Clip, Image

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class KnownShot:
    """`Footage` whose answer is known: it lies in the plates, under the holes."""

    name: str
    plates: Pixels  # (T, H, W, 3)
    truth: Pixels  # the same, without the fringe and the shadow of what is matted
    holes: Mask  # (T, H, W)
    flows: Floats | None  # as in `Scene`
    encoding: Encoding = "linear"
    clean_numbers: tuple[int, ...] = ()

    @property
    def numbers(self) -> range:
        return range(len(self.truth))

    @property
    def size(self) -> tuple[int, int]:
        return self.holes.shape[1], self.holes.shape[2]

    @property
    def proxy_side(self) -> int:
        """That makes the shot like a piece of a 720p plate."""
        return max(self.size) * 2 // CELL

    def unmatted(self) -> "KnownShot":
        holes = np.zeros_like(self.holes)
        return KnownShot(f"{self.name} bare", self.truth, self.truth, holes, self.flows, self.encoding)

    def plate(self, number: int) -> Pixels:
        return np.asarray(self.plates[number])

    def masks(self, number: int) -> Masks:
        return Masks(self.holes[number])

    def clean_frame(self, number: int) -> CleanFrame:
        return CleanFrame(self.truth[number])

    def digest(self, number: int) -> str:
        return key_of(self.name, number)


def exposures(rng: Rng, frames: int) -> Floats:
    """(T, 3) gains, which may drift, flicker, change colour or flash."""
    stops = rng.normal(0, 0.7) + rng.normal(0, 0.15, 3) + np.zeros((frames, 1))
    if rng.random() < 0.25:
        stops += (wander(rng, frames, 0.04) + rng.normal(0, rng.uniform(0, 0.1), frames))[:, None]
    if rng.random() < 0.08:
        stops += np.stack([wander(rng, frames, 0.06) for _ in range(3)], 1)
    if rng.random() < 0.05:
        stops[rng.integers(frames) :][: rng.integers(1, 3)] += rng.uniform(0.5, 2.5) + rng.normal(0, 0.2, 3)
    return np.asarray(2**stops, np.float32)


def photograph(rng: Rng, scene: Image) -> Floats:
    """From display values to light, by a random tone curve, colour, exposure, moving shade and grain."""
    frames, height, width, _ = scene.shape
    scene = scene[..., rng.permutation(3)] if rng.random() < 0.3 else scene
    gamma, shoulder, gains = rng.uniform(1.9, 2.6), 1 - 10 ** rng.uniform(-2, -0.2), exposures(rng, frames)
    grain, colour = rng.uniform(0, 0.15) ** 2 if rng.random() < 0.5 else 0.001, rng.uniform(0.2, 1)
    white = rng.standard_normal((2 * height, 2 * width, 3), np.float32)
    sheet = cv2.GaussianBlur(white * colour + white[..., :1] * (1 - colour), (0, 0), rng.uniform(0.2, 0.8))
    noise, shade = torch.from_numpy(sheet * (grain / float(sheet[:height].std()))), None
    if rng.random() < 0.15:
        pattern = clouds(rng, (height, 2 * width), rng.uniform(0.3, 1.5) * height) * rng.uniform(1, 12)
        shade = 1 - rng.uniform(0.2, 0.7) * torch.from_numpy(pattern).sigmoid()[..., None]
    drift = (wander(rng, frames, 12) + width / 2).clip(0, width).astype(int)
    shot = torch.empty(scene.shape)
    for t, y, x in zip(range(frames), *rng.integers((height, width), size=(frames, 2)).T, strict=True):
        frame = torch.from_numpy(scene[t]) / 255
        frame = frame + noise[y : y + height, x : x + width] * (1.1 - frame * 0.8)
        light = frame.abs().clamp_min_(1e-6).log_().mul_(gamma).exp_()
        shot[t] = (light / (1 - shoulder * light.clamp_max(1))).copysign(frame) * torch.from_numpy(gains[t])
        if shade is not None:
            shot[t] *= shade[:, drift[t] : drift[t] + width]
    return shot.numpy()


def with_object(rng: Rng, light: Floats, holes: Mask) -> Floats:
    """What is matted may leave a fringe outside its matte, or cast a shadow."""
    height, width = holes.shape[1:]
    if rng.random() < 0.15:
        cast, softness, kept = np.eye(2, 3), rng.uniform(1, 4), np.zeros(3, np.float32)
        added = rng.random(3, np.float32) ** 2
    elif rng.random() < 0.12:
        shear, squash, away = rng.normal(0, 0.6), rng.uniform(0.2, 1.1), rng.normal(0, 0.3)
        cast = np.array([[1, -shear, (shear + away) * height], [0, squash, (1 - squash) * height]])
        softness, kept = rng.uniform(1, 8), np.asarray(rng.uniform(0.25, 0.8) + rng.normal(0, 0.03, 3), np.float32)
        added = np.zeros(3, np.float32)
    else:
        return light
    plates = np.empty_like(light)
    for plate, frame, hole in zip(plates, light, holes, strict=True):
        cover = cv2.GaussianBlur(cv2.warpAffine(hole.astype(np.float32), cast, (width, height)), (0, 0), softness)
        plate[:] = frame + (frame * (kept - 1) + added) * (cover * ~hole)[..., None]
    return plates


def encoded(light: Floats, encoding: Encoding) -> Pixels:
    values = torch.from_numpy(light)
    if encoding == "display":
        values = ((1 - 1 / (1 + values.abs())).pow(1 / 2.2) * 1.1).copysign(values)
    return values.half().numpy()


def stick(holes: Mask, scene: Scene) -> Mask:
    """Make the first frame's holes follow the scene, as markers on it do."""
    if scene.flows is None:
        greys, finder = [cv2.cvtColor(f, cv2.COLOR_RGB2GRAY) for f in scene.frames], cv2.DISOpticalFlow.create()
        rough = (finder.calc(after, before, None) for before, after in itertools.pairwise(greys))  # type: ignore[call-overload]
        flows = [cv2.blur(flow, (41, 41)) for flow in rough]  # so that what is stuck keeps its shape
    else:
        flows = [cv2.resize(flow * CELL, scene.size[::-1]) for flow in scene.flows[1]]
    grid = pixel_grid(scene.size)
    places: cv2.typing.MatLike = grid
    stuck = [holes[0]]
    for flow in flows:
        places = cv2.remap(places, grid + flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        stuck.append(cv2.remap(holes[0].astype(np.uint8), places, None, cv2.INTER_NEAREST) > 0)
    return np.stack(stuck)


def make_shot(rng: Rng, name: str, clips: Sequence[Clip], stills: Sequence[Path], data: Data) -> KnownShot:
    if stills and (not clips or rng.random() < data.synthetic):
        scene = layered_scene(rng, stills, data.frames, data.size)
    else:
        scene = clip_scene(rng, clips, data.frames, data.size)
    odds = np.array(list(data.masks.values()))
    kind = str(rng.choice(list(data.masks), p=odds / odds.sum()))
    holes = make_masks(kind, data.frames, *data.size, rng)
    if kind == "markers" or (kind == "stationary" and rng.random() < 0.3):
        holes = stick(holes, scene)
    light = photograph(rng, scene.frames)
    encoding: Encoding = "linear" if rng.random() < 0.85 else "display"
    truth, shown = encoded(light, encoding), with_object(rng, light, holes)
    return KnownShot(name, truth if shown is light else encoded(shown, encoding), truth, holes, scene.flows, encoding)
