"""Training shots: a scene, photographed anew in HDR, with a matte over it and the answer kept."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from drcn_engine.errors import InputError
from drcn_engine.footage import CleanFrame, Encoding, Mask, Masks, Pixels
from drcn_engine.storage.store import key_of
from drcn_engine.training.masks import make_masks
from drcn_engine.training.recipe import Data
from drcn_engine.training.scenes import Frames, Rng, clip_scene, layered_scene, pixel_grid, wander

CLIP_SUFFIXES = {".mp4", ".mov", ".webm", ".mkv", ".avi", ".264", ".h264"}
STILL_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp"}


@dataclass(frozen=True)
class Sources:
    clips: list[Path]
    stills: list[Path]

    @classmethod
    def find(cls, folders: list[Path]) -> "Sources":
        files = [path for folder in folders for path in sorted(folder.rglob("[!.]*"))]
        clips, stills = ([f for f in files if f.suffix.lower() in kind] for kind in (CLIP_SUFFIXES, STILL_SUFFIXES))
        if max(len(clips), len(stills)) < 2:
            raise InputError(
                f"{', '.join(map(str, folders))} holds {len(clips)} clips and {len(stills)} stills. "
                "Training needs two of either, one to learn from and one to validate on."
            )
        return cls(clips, stills)

    def split(self, held_out: float, seed: int) -> tuple["Sources", "Sources"]:
        """Whole files for training, and others for validation."""
        rng, parts = np.random.default_rng(seed), []
        for files in (self.clips, self.stills):
            count = min(max(1, round(held_out * len(files))), len(files) - 1)
            order = [files[index] for index in rng.permutation(len(files))]
            parts.append((order[max(count, 0) :], order[: max(count, 0)]))
        return Sources(parts[0][0], parts[1][0]), Sources(parts[0][1], parts[1][1])


@dataclass(frozen=True)
class KnownShot:
    """`Footage` whose answer is known."""

    name: str
    truth: Pixels  # (T, H, W, 3)
    holes: Mask  # (T, H, W)
    encoding: Encoding = "linear"
    clean_numbers: tuple[int, ...] = ()

    @property
    def numbers(self) -> range:
        return range(len(self.truth))

    @property
    def size(self) -> tuple[int, int]:
        return self.holes.shape[1], self.holes.shape[2]

    def unmatted(self) -> "KnownShot":
        return KnownShot(f"{self.name} bare", self.truth, np.zeros_like(self.holes), self.encoding)

    def plate(self, number: int) -> Pixels:
        return np.asarray(self.truth[number])

    def masks(self, number: int) -> Masks:
        return Masks(self.holes[number])

    def clean_frame(self, number: int) -> CleanFrame:
        return CleanFrame(self.truth[number])

    def digest(self, number: int) -> str:
        return key_of(self.name, number)


def photograph(rng: Rng, scene: Frames, holes: Mask) -> tuple[Pixels, Encoding]:
    """Give display values a random tone curve, colour, exposure, moving shadow and grain; and the matte a fringe."""
    frames, height, width = holes.shape
    picture = torch.from_numpy(scene[..., rng.permutation(3)] if rng.random() < 0.3 else scene)
    gamma, shoulder = rng.uniform(1.9, 2.6), 1 - 10 ** rng.uniform(-2, -0.2)
    stops = rng.normal(0, 0.7) + rng.normal(0, 0.15, 3) + np.zeros((frames, 1))
    if rng.random() < 0.3:
        stops += (wander(rng, frames, 0.04) + rng.normal(0, rng.uniform(0, 0.1), frames))[:, None]
    shadow = wander(rng, frames, 12) + rng.uniform(0, width) if rng.random() < 0.15 else None
    softness, darkness = rng.uniform(15, 80), rng.uniform(0.2, 0.7)
    grain = rng.uniform(0, 0.15) ** 2 if rng.random() < 0.6 else 0.001
    grain_size, grain_colour = rng.uniform(0.2, 0.8), rng.uniform(0.2, 1)
    fringe, tint = rng.uniform(1, 4) if rng.random() < 0.2 else 0, torch.from_numpy(rng.random(3, np.float32))
    encoding: Encoding = "linear" if rng.random() < 0.85 else "display"
    shot = torch.empty(picture.shape, dtype=torch.half)
    for t, frame in enumerate(picture):
        white = rng.standard_normal((height, width, 3), np.float32)
        noise = cv2.GaussianBlur(white * grain_colour + white[..., :1] * (1 - grain_colour), (0, 0), grain_size)
        if fringe:
            soft = cv2.GaussianBlur(holes[t].astype(np.float32), (0, 0), fringe)
            frame = torch.lerp(frame, tint, torch.from_numpy(soft * ~holes[t])[..., None])
        frame = frame + torch.from_numpy(noise) * (grain / float(noise.std())) * (1.1 - frame * 0.8)
        light = frame.abs().pow(gamma)
        light = light / (1 - shoulder * light.clamp_max(1)) * torch.from_numpy(2 ** stops[t]).float()
        if shadow is not None:
            light *= 1 - darkness * ((torch.arange(width) - shadow[t]) / softness).sigmoid()[:, None]
        shot[t] = (light if encoding == "linear" else (light / (1 + light)).pow(1 / 2.2) * 1.1).copysign(frame)
    return shot.numpy(), encoding


def stick(holes: Mask, back_flows: NDArray[np.float32]) -> Mask:
    """Make the first frame's holes follow the scene, as markers on it do."""
    grid = pixel_grid(holes.shape[1:])
    places: cv2.typing.MatLike = grid
    stuck = [holes[0]]
    for flow in back_flows:
        places = cv2.remap(places, grid + flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        stuck.append(cv2.remap(holes[0].astype(np.uint8), places, None, cv2.INTER_NEAREST) > 0)
    return np.stack(stuck)


def measure_back_flows(scene: Frames) -> NDArray[np.float32]:
    """(T - 1, H, W, 2), and smooth, so that what is stuck to a real scene keeps its shape."""
    greys, finder = (scene.mean(3).clip(0, 1) * 255).astype(np.uint8), cv2.DISOpticalFlow.create()
    flows = (finder.calc(after, before, None) for before, after in itertools.pairwise(greys))  # type: ignore[call-overload]
    return np.stack([cv2.blur(flow, (41, 41)) for flow in flows])


def make_shot(rng: Rng, name: str, sources: Sources, data: Data) -> tuple[KnownShot, NDArray[np.float32] | None]:
    """A shot and, if it is synthetic, its exact flows as `layered_scene` gives them."""
    flows = None
    if sources.stills and (not sources.clips or rng.random() < data.synthetic):
        scene, flows = layered_scene(rng, sources.stills, data.frames, data.size)
    else:
        scene = clip_scene(rng, sources.clips[rng.integers(len(sources.clips))], data.frames, data.size)
    odds = np.array(list(data.masks.values()))
    kind = str(rng.choice(list(data.masks), p=odds / odds.sum()))
    holes = make_masks(kind, data.frames, *data.size, rng)
    if kind == "markers" or (kind == "stationary" and rng.random() < 0.3):
        holes = stick(holes, measure_back_flows(scene) if flows is None else flows[1])
    truth, encoding = photograph(rng, scene, holes)
    return KnownShot(name, truth, holes, encoding), flows
