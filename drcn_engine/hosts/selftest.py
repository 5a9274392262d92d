"""The shot that the hosts' self-tests clean, and the judge of what comes back."""

from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from drcn_engine.files.sequence import find_sequence
from drcn_engine.footage import Pixels

FRAMES = range(1001, 1006)
HEIGHT, WIDTH = 48, 64
HOLE = np.s_[17:29, 25:41]  # off centre, and inside the default rectangle mask of Fusion
BORDER = 6  # no self-test's matte reaches this close to the frame's edge


def write_shot(folder: Path) -> None:
    """A ramp, with a highlight and a negative value to catch any clamp, and a bright square that drifts over it."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    background = np.dstack([0.1 + columns / 400, 0.1 + rows / 300, 0.2 - columns / 700]).astype(np.float32)
    background[1, 2], background[2, 4] = 37.5, -0.01
    matte = np.zeros((HEIGHT, WIDTH, 1), np.float32)
    matte[HOLE] = 1
    for index, number in enumerate(FRAMES):
        plate = background.copy()
        plate[20:26, 27 + index : 33 + index] = 8
        plate[HEIGHT - 2, 1 + index] = 0.5  # tells the frames apart
        for name, channels, pixels in (("plate", "RGB", plate), ("matte", "A", matte)):
            (folder / name).mkdir(parents=True, exist_ok=True)
            image = oiio.ImageBuf(pixels)
            image.specmod().channelnames = tuple(channels)
            if not image.write(str(folder / name / f"{name}.{number}.exr"), "float"):
                raise OSError(image.geterror())


def _rgba(file: Path) -> Pixels:
    image = oiio.ImageBuf(str(file))
    return np.asarray(image.get_pixels(oiio.FLOAT, image.roi_full))[..., :4]


def faults(plate_folder: Path, result_folder: Path, shown: str = "result") -> list[str]:
    """What is wrong with the node's output, when it shows the "result", the "patch" or the "matte"."""
    plates, results = find_sequence(plate_folder).paths, find_sequence(result_folder).paths
    if plates.keys() != results.keys():
        return [f"The plate has frames {list(plates)}, but the result has {list(results)}."]
    found = []
    for number in plates:
        plate, output = _rgba(plates[number])[..., :3], _rgba(results[number])
        result = output[..., :3]
        if plate.shape != result.shape:
            found.append(f"Frame {number} changed size, from {plate.shape[:2]} to {result.shape[:2]}.")
            continue
        if shown == "patch":
            result = result + plate * (1 - output[..., -1:])
        changed = (plate != result).any(axis=2)
        changed[BORDER:-BORDER, BORDER:-BORDER] = False
        if changed.any():
            found.append(f"Frame {number} changed in {changed.sum()} pixels far from the matte.")
        around = np.median(plate[BORDER:-BORDER, BORDER:-BORDER])
        if shown == "matte":
            if not np.allclose(result[HOLE], (plate[HOLE] + (1, 0, 0)) / 2, atol=0.01):
                found.append(f"Frame {number} does not show the matte in red.")
        elif not around / 4 < result[HOLE].mean() < around * 2:
            found.append(f"Frame {number} is not filled with its background.")
    return found
