"""Time a shot as farm tasks (analyse, four chunks, publish) beside one plain run, and size a batch from it.

    python -m tests.benchmarks.farm_chunks
    python -m tests.benchmarks.farm_chunks --size 3840 2160 --frames 24 --repeat 1

Every task is a process of its own. Exits with 1 if the pixels differ, if the analysis and the chunks together take
more than 1.3 times the plain run, or if publishing takes longer than the plain run, start-up aside.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from drcn_engine.farm.attempts import attempts_at
from drcn_engine.farm.plan import Plan
from tests.benchmarks.inputs import FIRST, Recipe
from tests.benchmarks.timing import DRCN, fresh, print_conditions, run_job, run_process
from tests.shots import frame, read_image

CHUNKS, LIMIT, PUBLISH_LIMIT = 4, 1.3, 1.0
BATCH_SHOTS, BATCH_FRAMES, BATCH_CHUNK, NIGHT_HOURS = 200, 100, 25, 10


def measure(job, numbers, runs):
    """Seconds of work in the plain run and in each step, and of start-up in a task."""
    single, farmed, folder = fresh(job, runs / "single"), fresh(job, runs / "farmed"), runs / "farmed" / "farm"
    seconds = {"single": run_job("inpaint", single).per_frame * len(numbers)}
    farmed.save(file := runs / "farmed" / "job.yaml")
    run_process([*DRCN, "farm", "--job", file, "--for", "openjd", "-o", folder, "--publish-root", folder / "root"])
    plan = Plan.load(folder)
    chunks = [["render", f"--frames={chunk[0]}-{chunk[-1]}"] for chunk in np.array_split(numbers, CHUNKS)]
    tasks = [run_process([*DRCN, "farm-task", folder, "job", *task]) for task in [["analyse"], *chunks, ["publish"]]]
    if any(not np.array_equal(*(read_image(frame(run.output, n)) for run in (single, farmed))) for n in numbers):
        sys.exit("The chunks' frames are not those of the plain run.")

    start_ups = []
    for task, attempt in zip(tasks, attempts_at(folder, plan, plan.shots[0]), strict=True):
        work = attempt.seconds - attempt.stage_seconds.get("start", 0)
        seconds[attempt.step] = seconds.get(attempt.step, 0) + work
        start_ups.append(task.wall - work)
    ratios = {
        "chunks ratio": (seconds["analyse"] + seconds["render"]) / seconds["single"],
        "publish ratio": seconds["publish"] / seconds["single"],
    }
    peak = max(task.peak_gb for task in tasks)
    return {**seconds, "start-up": statistics.median(start_ups), "peak": peak, **ratios}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", nargs=2, type=int, default=(1920, 1080), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--frames", type=int, default=48)
    parser.add_argument("--matte", default="figure")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "drcn-benchmarks")
    options = parser.parse_args()

    recipe, runs = Recipe(options.matte, *options.size, options.frames), options.work / "drcn-farm"
    print_conditions()
    print(recipe)
    job = recipe.write(options.work).replace(device=options.device)
    results = [measure(job, range(FIRST, FIRST + options.frames), runs) for _ in range(options.repeat)]
    shutil.rmtree(runs)
    median = {name: statistics.median(result[name] for result in results) for name in results[0]}
    per_frame = {name: median[name] / options.frames for name in ("single", "analyse", "render", "publish")}
    for name, seconds in per_frame.items():
        print(f"{name:<9}{median[name]:8.2f} s, {seconds:.3f} s a frame")
    print(f"start-up {median['start-up']:8.2f} s a task; peak memory {median['peak']:.2f} GB")
    limits = {"chunks ratio": LIMIT, "publish ratio": PUBLISH_LIMIT}
    for (name, limit), words in zip(limits.items(), (f"Analysis and {CHUNKS} chunks", "Publishing"), strict=True):
        each = ", ".join(f"{result[name]:.2f}" for result in results)
        print(f"{words}: {median[name]:.2f} times the plain run ({each}); limit {limit}.")

    work = BATCH_FRAMES * (per_frame["analyse"] + per_frame["render"] + per_frame["publish"])
    shot_seconds = work + (BATCH_FRAMES / BATCH_CHUNK + 2) * median["start-up"]
    hours = BATCH_SHOTS * shot_seconds / 3600
    print(
        f"At this size a shot of {BATCH_FRAMES} frames takes {shot_seconds:.0f} s, and {BATCH_SHOTS} of them "
        f"{hours:.1f} worker-hours: {np.ceil(hours / NIGHT_HOURS):.0f} workers for a night of {NIGHT_HOURS} hours."
    )
    sys.exit(any(median[name] > limit for name, limit in limits.items()))


if __name__ == "__main__":
    main()
