"""The rank correlation of each frame's confidence with its true PSNR, over the seen shots of a benchmark run.

python ../shared/bench/run.py 'drcn inpaint' && python -m tests.benchmarks.confidence
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

from drcn_engine.evaluate.metrics import psnr
from drcn_engine.evaluate.sequences import to_display
from drcn_engine.files.frames import read_header
from tests.shots import read_image


def scores(result):
    """A frame's confidence, and its PSNR in the matte after a 1-pixel blur."""
    truth, matte = (result.parent.with_name(result.name.replace("clean", name)) for name in ("truth", "matte"))
    miss = to_display(read_image(result).astype(np.float32)) - to_display(read_image(truth).astype(np.float32))
    error = np.mean(cv2.GaussianBlur(miss, (0, 0), 1)[read_image(matte)[..., 0] > 0] ** 2)
    return float(read_header(result).record["confidence"]), psnr(float(error))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "drcn-bench"))
    parser.add_argument("--method", default="drcn_inpaint", help="The name of the results' folders.")
    options = parser.parse_args()
    results = options.work.glob(f"*/{options.method}/clean.*.exr")
    seen = [path for path in results if not path.parts[-3].startswith(("markers", "unseen", "shadow"))]
    ranks = np.array([scores(path) for path in seen]).argsort(0).argsort(0)
    print(f"{len(seen)} frames: {np.corrcoef(ranks.T)[0, 1]:.2f}")


if __name__ == "__main__":
    main()
