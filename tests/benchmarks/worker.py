"""One timed process: `worker.py WAY JOB.yaml`. It prints the frames that it did and its seconds by stage, as JSON."""

import importlib
import json
import os
import sys
import time

import numpy as np
import OpenImageIO as oiio

import drcn_engine
from drcn_engine.files.sequence import find_sequence, written_pattern


def copy(job):
    """The floor for any tool: read each plate and matte with OpenImageIO, and write the plate."""
    plates, mattes = (find_sequence(path).paths for path in (job.plate, job.matte))
    job.output.parent.mkdir(parents=True, exist_ok=True)
    start = time.perf_counter()
    for number, path in plates.items():
        plate, matte = oiio.ImageBuf(str(path)), oiio.ImageBuf(str(mattes[number]))
        assert plate.read(force=True) and matte.read(force=True)
        assert plate.write(str(written_pattern(job.output).path(number)))
    return len(plates), {"copy": time.perf_counter() - start}


def files(job, chunk=None):
    summary = drcn_engine.inpaint(job, chunk=chunk)
    return len(summary.written), summary.seconds


def chunk(job):
    """What a farm task runs for the second quarter of the shot, once the analysis is in the job's cache."""
    numbers = list(find_sequence(job.plate).paths)
    return files(job, range(numbers[len(numbers) // 4], numbers[len(numbers) // 2]))


def arrays(job):
    start = time.perf_counter()
    plate, matte = (
        np.stack([oiio.ImageBuf(str(path)).get_pixels(oiio.HALF) for path in find_sequence(pattern).paths.values()])
        for pattern in (job.plate, job.matte)
    )
    import drcn_engine.engine  # so that torch's import is not counted as analysis

    marks = {"start": time.perf_counter(), "analyse": 0.0}

    def progress(stage, done, total):
        if stage != "render":
            marks["analyse"] = time.perf_counter()

    drcn_engine.inpaint_arrays(plate, matte, quality=job.quality, device=job.device, progress=progress)
    analysed = max(marks.values())
    stages = {"start": marks["start"] - start, "analyse": analysed - marks["start"]}
    return len(plate), stages | {"render": time.perf_counter() - analysed}


def nuke(job):
    """The node's render button on two Reads, in the stand-in host. Its time includes the engine's start-up."""
    from drcn_engine import hosts
    from tests.nuke_plugin.standin import Nuke

    folder, numbers = job.output.parent, list(find_sequence(job.plate).paths)
    sys.path.insert(0, str(hosts.install("nuke", folder / "dot-nuke") / "drcn_plugin"))
    os.environ["DRCN_CACHE"] = str(job.cache)
    sys.modules["nuke"] = host = Nuke()
    host.root()["name"].setValue(str(folder / "shot.nk"))
    adapter = importlib.import_module("drcn_nuke")
    node = adapter.create()
    for index, pattern in enumerate((job.plate, job.matte)):
        node.setInput(index, host.add("Read", file=str(pattern), first=numbers[0], last=numbers[-1]))
    start = time.perf_counter()
    adapter.render(node)
    return len(numbers), {"round trip": time.perf_counter() - start}


if __name__ == "__main__":
    way = {way.__name__: way for way in (copy, files, chunk, arrays, nuke)}[sys.argv[1]]
    count, seconds = way(drcn_engine.Job.load(sys.argv[2]))
    print(json.dumps({"frames": count, "seconds": seconds}))
