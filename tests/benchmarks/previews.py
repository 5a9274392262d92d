"""How long the Nuke node's previews take, in the stand-in host with the real engine.

The plate comes straight from a Read, or with --export-plate through another node. The matte is always exported.
"""

import argparse
import importlib
import os
import sys
import tempfile
import time
from pathlib import Path

import psutil

from drcn_engine import hosts
from tests.benchmarks.inputs import FIRST, Recipe
from tests.benchmarks.timing import print_conditions
from tests.nuke_plugin.standin import Nuke


def engine_cpu():
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "drcn-speed"), help="keeps the shot")
    parser.add_argument("--frames", type=int, default=200)
    parser.add_argument("--reach", type=int, help="in place of the node's default")
    parser.add_argument("--export-plate", action="store_true")
    options = parser.parse_args()
    recipe = Recipe("figure", 1920, 1080, options.frames)
    job, last, middle = recipe.write(options.work), FIRST + options.frames - 1, FIRST + options.frames // 2

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["DRCN_CACHE"] = str(folder / "cache")
        sys.path.insert(0, str(hosts.install("nuke", folder) / "drcn_plugin"))
        sys.modules["nuke"] = nuke = Nuke()
        nuke.root()["name"].setValue(str(folder / "shot.nk"))
        adapter = importlib.import_module("drcn_nuke")
        node = adapter.create()
        plate, matte = (nuke.add("Read", file=str(path), first=FIRST, last=last) for path in (job.plate, job.matte))
        node.setInput(0, nuke.add("NoOp", plate) if options.export_plate else plate)
        node.setInput(1, matte)
        if options.reach is not None:
            node["preview_reach"].setValue(options.reach)
        print_conditions()
        print(f"{recipe}, preview reach {node['preview_reach'].value():.0f}\n")
        print(f"{'Seconds':<26}{'wall':>8}{'host CPU':>10}{'engine CPU':>12}{'exports':>9}")

        def press(title, frame, **knobs):
            nuke.now, nuke.exported = frame, []
            for knob, value in knobs.items():
                node[knob].setValue(value)
            before = time.perf_counter(), time.process_time(), engine_cpu()
            adapter.preview(node)
            after = time.perf_counter(), time.process_time(), engine_cpu()
            wall, host, engine = (end - start for start, end in zip(before, after, strict=True))
            print(f"{title:<26}{wall:8.2f}{host:10.2f}{engine:12.2f}{len(nuke.exported):9}")

        press("The first preview", middle)
        press("The next frame", middle + 1)
        press("Grain off", middle + 1, grain="off")
        press("Grow changed", middle + 1, grow=3)
        press("A distant frame", FIRST + options.frames // 5)
        adapter.engine.stop()


if __name__ == "__main__":
    main()
