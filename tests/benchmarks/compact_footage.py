"""Copy training footage to carry it to another machine: clips as they are, and stills as smaller JPEG files.

python -m tests.benchmarks.compact_footage FOOTAGE COPY
"""

import argparse
import shutil
from pathlib import Path

import cv2

from drcn_engine.training.sources import Sources

LONGER_SIDE, QUALITY = 1000, 79


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("copy", type=Path)
    options = parser.parse_args()
    sources = Sources.find([options.footage])
    options.copy.mkdir(parents=True)
    for clip in sources.clips:
        shutil.copyfile(clip, options.copy / clip.name)
    for path in sources.stills:
        still = cv2.imread(str(path))
        scale = min(LONGER_SIDE / max(still.shape), 1)
        still = cv2.resize(still, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        settings = [cv2.IMWRITE_JPEG_QUALITY, QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
        cv2.imwrite(str(options.copy / f"{path.stem}.jpg"), still, settings)


if __name__ == "__main__":
    main()
