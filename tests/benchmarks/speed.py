"""Time drcn beside a read-and-write copy of the same frames.

    python -m tests.benchmarks.speed --list
    python -m tests.benchmarks.speed wire tenfold --ways inpaint,arrays --repeat 3

Each row is a process of its own, starting with an empty cache. "wall s" is the whole process, and the median of
--repeat runs. "s/frame" leaves out start-up. The two ratios are to the copy, with start-up and without.
"""

import argparse
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from tests.benchmarks.inputs import FIRST, Recipe
from tests.benchmarks.timing import DRCN, fresh, print_conditions, run_job, run_process
from tests.shots import frame, read_image, write_image

WAYS = {
    "inpaint": "command line",
    "draft": "command line, draft",
    "files": "Python on files",
    "arrays": "Python on arrays",
    "chunk": "farm chunk",
    "nuke": "Nuke node, stand-in",
}
SHOTS = {
    "small": Recipe("figure", 432, 240, 24),
    "figure": Recipe("figure", 1920, 1080, 12),
    "marker-4k": Recipe("marker", 3840, 2160, 8),
    "wire": Recipe("wire", 1920, 1080, 12),
    "markers": Recipe("markers", 1920, 1080, 12),
    "half": Recipe("half", 1280, 720, 8),
    "channels": Recipe("figure", 1920, 1080, 8, channels=30),
    "empty": Recipe("empty", 1920, 1080, 24),
    "mostly-empty": Recipe("brief", 1920, 1080, 24),
}
# Too slow to time every way: these use the command line unless --ways says otherwise.
BIG_SHOTS = {
    "thousand": Recipe("figure", 256, 144, 1000),
    "memory-4k": Recipe("figure", 3840, 2160, 8),
    "memory-8k": Recipe("figure", 7680, 4320, 4),
}


class Bench:
    def __init__(self, options):
        self.options, self.runs, self.copy = options, options.work / "drcn-run", None

    def shot(self, recipe):
        """Its job, once the copy has been timed."""
        if self.options.tiny:
            recipe = replace(recipe, width=96, height=64, frames=min(recipe.frames, 8))
        job = recipe.write(self.options.work).replace(device=self.options.device)
        print(f"  {recipe}")
        print(f"  {'':24}{'wall s':>8}{'spread':>8}{'x copy':>8}{'s/frame':>9}{'x copy':>8}{'peak GB':>9}  by stage")
        self.copy = None
        self.copy = self.time("copy", lambda: run_job("copy", self.cold(job)))
        return job

    def cold(self, job):
        return fresh(job, self.runs)

    def analysed(self, job):
        job = self.cold(job)
        run_job("analyse", job)
        return job

    def time(self, label, run):
        timings = sorted((run() for _ in range(self.options.repeat)), key=lambda timing: timing.wall)
        median = timings[len(timings) // 2]
        copy = self.copy or median
        spread = f"{timings[-1].wall - timings[0].wall:.2f}" if len(timings) > 1 else "-"
        whole = f"{median.wall / copy.wall:.2f}" if median.frames == copy.frames else "-"
        stages = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in median.stages.items())
        print(
            f"  {label:24}{median.wall:8.2f}{spread:>8}{whole:>8}{median.per_frame:9.3f}"
            f"{median.per_frame / copy.per_frame:8.2f}{median.peak_gb:9.2f}  {stages}",
            flush=True,
        )
        return median

    def compare(self, recipe, ways):
        job, timings = self.shot(recipe), []
        for way in self.options.ways or ways:
            prepare = self.analysed if way == "chunk" else self.cold
            command, varied = ("inpaint", job.replace(quality="draft")) if way == "draft" else (way, job)
            timings.append(self.time(WAYS[way], lambda c=command, p=prepare, v=varied: run_job(c, p(v))))
        return timings


def tenfold(bench):
    """ten times the frames"""
    short, long = (bench.compare(Recipe("figure", 1280, 720, count), ["inpaint"])[0] for count in (60, 600))
    print(
        f"  {long.frames / short.frames:g} times the frames: {long.wall / short.wall:.1f} times the time "
        f"({long.per_frame * long.frames / (short.per_frame * short.frames):.1f} start-up aside), "
        f"{long.peak_gb / short.peak_gb:.2f} times the memory"
    )


def again(bench):
    """one 1080p frame again after analysis"""
    job = bench.shot(SHOTS["figure"]).replace(frames=FIRST + 4)
    bench.time("one frame, analysed", lambda: run_job("inpaint", bench.analysed(job)))


def new_matte(bench):
    """a matte changed on two frames, warm cache against cold"""
    job, folder = bench.shot(Recipe("figure", 960, 540, 24)), bench.options.work / "drcn-changed"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(job.matte.parent, folder, ignore=shutil.ignore_patterns("plate.*"))
    changed = folder / job.matte.name
    for path in (frame(changed, number) for number in (FIRST + 3, FIRST + 4)):
        write_image(path, np.maximum(read_image(path), np.roll(read_image(path), 5, axis=1)))
    results = []
    for label, prepare in (("cold", bench.cold), ("after the first matte", bench.analysed)):
        bench.time(label, lambda prepare=prepare: run_job("inpaint", prepare(job).replace(matte=changed)))
        results.append([read_image(path) for path in sorted(bench.runs.glob("clean.*"))])
    print(f"  The pixels are {'the same' if np.array_equal(*results) else 'DIFFERENT'}.")


def start_up(bench):
    """--help and a usage error, beside bare Python and torch's import"""
    for label, command, code in (
        ("python", [DRCN[0], "-c", "pass"], 0),
        ("drcn --help", [*DRCN, "--help"], 0),
        ("a usage error", [*DRCN, "inpaint", "plate.exr"], 2),
        ("import torch", [DRCN[0], "-c", "import torch"], 0),
    ):
        walls = sorted(run_process(command, code).wall for _ in range(5))
        print(f"  {label:24}{walls[2]:8.2f} s, the median of five from {walls[0]:.2f} to {walls[-1]:.2f}")


def main():
    special = {case.__name__.replace("_", "-"): case for case in (tenfold, again, new_matte, start_up)}
    cases = SHOTS | BIG_SHOTS | {name: case.__doc__ for name, case in special.items()}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", help="default: all")
    parser.add_argument("--list", action="store_true", help="name the cases")
    parser.add_argument("--ways", type=lambda text: text.split(","), help=f"some of {','.join(WAYS)}")
    parser.add_argument("--repeat", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tiny", action="store_true", help="shrink every shot, to try the script itself")
    parser.add_argument(
        "--work", type=lambda text: Path(text).absolute(), default=Path(tempfile.gettempdir(), "drcn-speed")
    )
    options = parser.parse_args()
    if unknown := (set(options.cases) - set(cases)) | (set(options.ways or ()) - set(WAYS)):
        parser.error(f"no such case or way: {', '.join(sorted(unknown))}")
    if options.list:
        print("\n".join(f"{name:14}{description}" for name, description in cases.items()))
        return
    print_conditions()
    bench = Bench(options)
    for name in options.cases or cases:
        print(f"\n{name}")
        if name in special:
            special[name](bench)
        else:
            bench.compare(cases[name], WAYS if name in SHOTS else ["inpaint"])


if __name__ == "__main__":
    main()
