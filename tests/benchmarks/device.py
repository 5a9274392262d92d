"""Time the engine alone on a device, with the frames already in memory, and compare its pixels with the CPU's.

python -m tests.benchmarks.device --device cuda --size 3840x2160 --frames 24 --against-cpu
"""

import argparse
import dataclasses
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from drcn_engine.device import pick_device
from drcn_engine.engine import Engine
from drcn_engine.evaluate.metrics import psnr
from drcn_engine.evaluate.sequences import to_display
from drcn_engine.footage import Settings
from drcn_engine.run.array_footage import ArrayFootage
from drcn_engine.storage.store import Store
from tests.benchmarks.inputs import Recipe
from tests.benchmarks.timing import print_conditions


def run_engine(footage, settings):
    """Seconds to analyse, seconds to render, and the fills' colours. Fills are on the host, so no work is pending."""
    with tempfile.TemporaryDirectory() as folder:
        engine = Engine(footage, settings, Store(Path(folder)))
        start = time.perf_counter()
        engine.analyse()
        analysed = time.perf_counter()
        fills = list(engine.fills(footage.numbers))
        return analysed - start, time.perf_counter() - analysed, np.concatenate([fill.colour for fill in fills])


def footage_of(recipe):
    footage = ArrayFootage(*recipe.arrays())
    for number in footage.numbers:  # hashing belongs to reading
        footage.digest(number)
    return footage


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--size", default="1920x1080")
    parser.add_argument("--frames", type=int, default=12)
    parser.add_argument("--matte", default="figure", choices=["figure", "marker", "markers", "wire", "half"])
    parser.add_argument("--quality", default="final", choices=["draft", "final"])
    parser.add_argument("--motion", default="auto", choices=["auto", "free"], help="The generated shot is planar.")
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--against-cpu", action="store_true")
    options = parser.parse_args()
    recipe = Recipe(options.matte, *map(int, options.size.split("x")), options.frames)
    device, settings = (
        pick_device(options.device),
        Settings(quality=options.quality, device=options.device, motion=options.motion),
    )
    print_conditions()
    print(f"{recipe}, {options.quality}, on {torch.cuda.get_device_name(device) if device.type == 'cuda' else device}")

    footage = footage_of(recipe)
    print(f"  {'first':9}{recipe.frames / sum(run_engine(footage, settings)[:2]):9.2f} frames/s")
    analysing, rendering, colours = zip(*(run_engine(footage, settings) for _ in range(options.repeat)), strict=True)
    for stage, seconds in (("analyse", analysing), ("render", rendering), ("both", np.add(analysing, rendering))):
        rates = recipe.frames / np.array(seconds)
        print(f"  {stage:9}{np.median(rates):9.2f} frames/s, from {rates.min():.2f} to {rates.max():.2f}")
    if device.type == "cuda":
        print(f"  Peak memory on the card: {torch.cuda.max_memory_reserved(device) / 2**30:.2f} GB")
    if options.against_cpu:
        *seconds, on_cpu = run_engine(footage, dataclasses.replace(settings, device="cpu"))
        print(f"  {sum(seconds) / np.median(np.add(analysing, rendering)):.1f} times the speed of the CPU")
        truth = to_display(np.concatenate([recipe.truth(n)[recipe.hole(n)] for n in footage.numbers]))
        ours, theirs = to_display(colours[0]), to_display(on_cpu)
        for label, a, b in (
            ("device to truth", ours, truth),
            ("CPU to truth", theirs, truth),
            ("device to CPU", ours, theirs),
        ):
            print(f"  PSNR in the matte, {label}: {psnr(float(np.mean((a - b) ** 2))):.2f} dB")


if __name__ == "__main__":
    main()
