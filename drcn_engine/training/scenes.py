"""Moving pictures to train on: layered scenes built from stills, and stretches of real clips."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from drcn_engine.training.architecture import architecture
from drcn_engine.training.figures import walking
from drcn_engine.training.masks import outline, path, stroke
from drcn_engine.training.sources import Clip, Image, read_image

Matrices = NDArray[np.float64]  # (T, 3, 3), from a layer's pixels to the frame's
Rng = np.random.Generator
Size = tuple[int, int]

CELL = 4  # pixels, as on a 720p plate
BUILT = 0.15  # the share of backdrops that are generated architecture


@dataclass
class Scene:
    frames: Image  # (T, H, W, 3) display values
    flows: NDArray[np.float32] | None  # (2, T - 1, h, w, 2) in cells, to the next frame and back; if known exactly

    @property
    def size(self) -> Size:
        return self.frames.shape[1], self.frames.shape[2]


def pixel_grid(size: tuple[int, ...]) -> NDArray[np.float32]:
    """(H, W, 2): each pixel's x and y."""
    return np.ascontiguousarray(np.indices(size, np.float32)[::-1].transpose(1, 2, 0))


def shift(x: float, y: float) -> Matrices:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def wander(rng: Rng, frames: int, speed: float) -> NDArray[np.float64]:
    """(T,) positions about zero: a drift, a change of pace and some shake."""
    time = np.arange(frames) - frames / 2
    pace = rng.uniform(0.1, 0.5)
    sway = rng.normal(0, 0.5) * np.sin(time * pace + rng.uniform(0, 7)) / pace
    position = rng.normal() * time + sway + rng.normal(0, rng.uniform(0, 0.4) ** 2 * 2, frames)
    return np.asarray(speed * (position - position[frames // 2]))


def rigid(rng: Rng, frames: int, speed: float, spin: float, about: Iterable[float]) -> Matrices:
    """A wandering shift, turn and zoom about a point."""
    turn = np.exp(wander(rng, frames, spin * 0.7) + 1j * wander(rng, frames, spin))
    centre = complex(*about)
    shift = wander(rng, frames, speed) + 0.5j * wander(rng, frames, speed) + centre * (1 - turn)
    zero, one = np.zeros(frames), np.ones(frames)
    return np.stack([turn.real, -turn.imag, shift.real, turn.imag, turn.real, shift.imag, zero, zero, one], 1).reshape(
        frames, 3, 3
    )


def project(image: Image, matrix: Matrices, size: Size, *, tile: bool) -> Image:
    border = cv2.BORDER_REFLECT if tile else cv2.BORDER_CONSTANT
    return np.asarray(cv2.warpPerspective(image, matrix, size[::-1], flags=cv2.INTER_CUBIC, borderMode=border))


def random_scale(rng: Rng, image: Image, size: Size, spare: float) -> float:
    """From native down to just covering `size` and a `spare` share more."""
    least = (1 + spare) * max(size[0] / image.shape[0], size[1] / image.shape[1])
    return float(least * max(1 / least, 1) ** min(rng.uniform(0, 1.3), 1))


def random_corner(rng: Rng, image: Image, size: Size, spare: float) -> tuple[int, int]:
    """The x and y of a window that leaves the spare share around it."""
    room = np.maximum(np.array(image.shape[:2]) - size, 0)
    margin = np.minimum(spare * np.array(size), room) / 2
    y, x = margin + rng.random(2) * (room - 2 * margin)
    return int(x), int(y)


def rescale(image: Image, scale: float) -> Image:
    kind = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(image, None, fx=scale, fy=scale, interpolation=kind))


def random_still(rng: Rng, stills: Sequence[Path], size: Size) -> Image:
    still = read_image(stills[int(rng.integers(len(stills)))])
    return rescale(still, random_scale(rng, still, size, 0.2))


def piece(rng: Rng, image: Image, size: Size) -> Image:
    x, y = random_corner(rng, image, size, 0)
    return project(image, shift(-x, -y), size, tile=True)


def lay(scene: Scene, images: Sequence[Image], shape: Image, motion: Matrices, shutter: float, *, tile: bool) -> None:
    """Put a layer on top. It has one image or one for each frame, and is where its `shape` is 1."""
    count, (height, width) = len(scene.frames), scene.size
    sprites = [np.dstack([image, shape * np.uint8(255)]) for image in images]
    corners = np.array([[[0, 0], [1, 0], [0, 1], [1, 1]]], float) * shape.shape[::-1]
    centres = pixel_grid((height // CELL, width // CELL)) * CELL + (CELL - 1) / 2
    for t, frame in enumerate(scene.frames):
        shown = cv2.perspectiveTransform(corners, motion[t])[0] // CELL
        ends = np.array([[0, 0], [width, height]]) if tile else np.stack([shown.min(0) - 1, shown.max(0) + 2]) * CELL
        (left, top), (right, bottom) = ends.clip(0, (width, height)).astype(int).tolist()
        if left == right or top == bottom:
            continue
        size, cells = (bottom - top, right - left), np.s_[top // CELL : bottom // CELL, left // CELL : right // CELL]
        layer = project(sprites[t % len(sprites)], shift(-left, -top) @ motion[t], size, tile=tile)
        on_top = layer[CELL // 2 :: CELL, CELL // 2 :: CELL, 3:] > 127
        for side, other in enumerate((t + 1, t - 1)):
            if 0 <= other < count:
                flow = cv2.perspectiveTransform(centres[cells], motion[other] @ np.linalg.inv(motion[t]))
                flow = flow - centres[cells]
                if scene.flows is not None:
                    np.copyto(scene.flows[side, min(t, other)][cells], flow / CELL, where=on_top)
        smear = np.abs(flow[len(flow) // 2, flow.shape[1] // 2] * shutter).clip(0, 9) // 2 * 2 + 1
        soft = cv2.blur(layer, (int(smear[0]), int(smear[1])))
        alpha, part = soft[..., 3] / np.float32(255), frame[top:bottom, left:right]
        part[:] = cv2.blendLinear(cv2.cvtColor(soft, cv2.COLOR_RGBA2RGB), part, alpha, 1 - alpha)


def lay_cutout(scene: Scene, images: Sequence[Image], shape: Image, motion: Matrices, shutter: float) -> None:
    """As `lay`, at the cost of only what the shape covers."""
    x, y, width, height = cv2.boundingRect(cv2.dilate(shape, np.ones((9, 9), np.uint8)))
    if width:
        box = np.s_[y : y + height, x : x + width]
        lay(scene, [image[box] for image in images], shape[box], motion @ shift(x, y), shutter, tile=False)


def add_passer_by(rng: Rng, scene: Scene, cloth: Image) -> None:
    """Someone walks through the scene, dressed in pieces of a picture."""
    height, width = scene.size
    tall, shutter = rng.uniform(0.3, 1.2) * height, rng.uniform(0, 0.5)
    route = path(rng, len(scene.frames), height, width, tall * rng.uniform(0.003, 0.045), climb=0.15)
    route[:, 0] += rng.normal(0, 0.1) * width
    for limb in walking(rng, route, tall):
        reach = round(limb.girth / 2) + 4
        shape = np.zeros((round(limb.length) + 2 * reach, 2 * reach), np.uint8)
        stroke(shape, np.array([[reach, reach], [reach, reach + limb.length]]), limb.girth)
        poses = zip(limb.joint, np.cos(limb.angle), np.sin(limb.angle), strict=True)
        motion = np.array([[[c, s, x], [-s, c, y], [0, 0, 1]] for (x, y), c, s in poses]) @ shift(-reach, -reach)
        lay(scene, [piece(rng, cloth, shape.shape)], shape, motion, shutter, tile=False)


def layered_scene(rng: Rng, stills: Sequence[Path], frames: int, size: Size) -> Scene:
    """A backdrop, a floor, things at several depths, and subjects that move by themselves."""
    height, width = size
    middle, shutter = (width / 2, height / 2), rng.uniform(0, 0.5)
    flows = np.zeros((2, frames - 1, height // CELL, width // CELL, 2), np.float32)
    scene = Scene(np.zeros((frames, *size, 3), np.uint8), flows)
    turns, travels = rng.random() < np.array([0.85, 0.7])  # locked off, on a tripod, or on the move
    camera = rigid(rng, frames, turns * rng.uniform(0, 3) ** 2 * 0.9, turns * rng.uniform(0, 0.004), middle)
    travel = np.stack([wander(rng, frames, travels * rng.uniform(0, s)) for s in (9, 1.5, 0.014)], 1)

    def at_depth(nearness: Sequence[float]) -> Matrices:
        """The motion of the plane whose inverse depth is `nearness` . (x, y, 1)."""
        step = np.column_stack([travel[:, :2] + travel[:, 2:] * middle, travel[:, 2]])
        return np.asarray(camera @ (np.eye(3) + step[:, :, None] * np.array(nearness)))

    def lay_plane(image: Image, horizon: float | None, nearness: Sequence[float]) -> None:
        (x, y), shape = random_corner(rng, image, size, 0.2), np.ones(image.shape[:2], np.uint8)
        shape[: 0 if horizon is None else y + round(horizon * height)] = 0
        lay(scene, [image], shape, at_depth(nearness) @ shift(-x, -y), shutter, tile=True)

    if rng.random() < BUILT:
        backdrop = (architecture(rng, (height * 6 // 5, width * 6 // 5)) * 255).astype(np.uint8)
    else:
        backdrop = random_still(rng, stills, size)
    lay_plane(backdrop, None, [rng.normal(0, 0.2) / width, 0, 0.1])
    if rng.random() < 0.6:
        horizon = rng.uniform(0.3, 0.7)
        lay_plane(random_still(rng, stills, size), horizon, [0, 2 / height, 0.1 - 2 * horizon])
    for nearness in np.sort(rng.uniform(0.2, 1.3, rng.integers(0, 4))):
        shape, at = np.zeros(size, np.uint8), rng.uniform(0.2, 0.8, 2) * (width, height)
        motion = at_depth([0, 0, nearness])
        if rng.random() < 0.3:  # poles or railings
            gap, lean, girth = rng.uniform(25, 200), rng.normal(0, 20), rng.uniform(3, 16)
            for x in at[0] + gap * (np.arange(rng.integers(1, 9)) - 2):
                stroke(shape, np.array([[x + lean, at[1] - height / 2], [x, at[1] + height / 2]]), girth)
        else:
            cv2.fillPoly(shape, [(outline(rng, rng.uniform(0.06, 0.4) * height) + at).astype(np.int32)], (1,))
            if rng.random() < 0.7:
                motion = np.matmul(motion, rigid(rng, frames, rng.uniform(0.5, 8), rng.uniform(0, 0.16) ** 2, at))
        lay_cutout(scene, [piece(rng, random_still(rng, stills, size), size)], shape, motion, shutter)
    for _ in range(rng.choice(3, p=[0.4, 0.45, 0.15])):
        add_passer_by(rng, scene, piece(rng, random_still(rng, stills, size), (height * 2 // 3, height // 2)))
    return scene


def stretch(rng: Rng, clips: Sequence[Clip], frames: int, size: Size) -> Image:
    """(T, H, W, 3) of a clip, at a random pace, scale and direction, sometimes through a second, moving camera."""
    odds = np.sqrt([clip.length for clip in clips])
    clip = clips[rng.choice(len(clips), p=odds / odds.sum())]
    step = min(int(rng.choice([1, 1, 1, 2, 2, 3])), clip.length // frames)
    first = int(rng.integers(clip.length - (frames - 1) * step))
    kept = [clip.frame(first + t * step) for t in range(frames)[:: rng.choice([1, -1])]]
    moving = rng.random() < 0.5
    scale = random_scale(rng, kept[0], size, 0.2 * moving)
    kept = [rescale(frame, scale) for frame in kept]
    # Of a few windows, the one in which most happens.
    change = np.asarray(cv2.absdiff(kept[frames // 2], kept[frames // 2 - 1]), np.uint8)
    corners = [random_corner(rng, change, size, 0.2 * moving) for _ in range(rng.integers(1, 5))]
    x, y = max(corners, key=lambda at: int(change[at[1] :, at[0] :][: size[0] : 4, : size[1] : 4].sum()))
    camera = rigid(rng, frames, moving * rng.uniform(0, 6), moving * rng.uniform(0, 0.003), (size[1] / 2, size[0] / 2))
    return np.stack([project(f, m @ shift(-x, -y), size, tile=True) for f, m in zip(kept, camera, strict=True)])


def clip_scene(rng: Rng, clips: Sequence[Clip], frames: int, size: Size) -> Scene:
    """Real footage, over which a piece of another clip or a passer-by may move."""
    scene = Scene(stretch(rng, clips, frames, size), None)
    if rng.random() < 0.2:
        shape, at = np.zeros(size, np.uint8), rng.uniform(0.35, 0.65, 2) * size[::-1]
        cv2.fillPoly(shape, [(outline(rng, rng.uniform(0.15, 0.4) * size[0]) + at).astype(np.int32)], (1,))
        motion = rigid(rng, frames, rng.uniform(1, 8), rng.uniform(0, 0.01), at)
        lay_cutout(scene, list(stretch(rng, clips, frames, size)), shape, motion, rng.uniform(0, 0.5))
    elif rng.random() < 0.2:
        add_passer_by(rng, scene, piece(rng, clips[int(rng.integers(len(clips)))].frame(0), (size[0], size[0] // 2)))
    return scene
