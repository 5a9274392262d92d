"""Running a job on files."""

import contextlib
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import TYPE_CHECKING

from drcn_engine.files.disk import sweep
from drcn_engine.footage import Fill, Footage
from drcn_engine.job import Job
from drcn_engine.movies import file_of
from drcn_engine.run.digests import frame_digest
from drcn_engine.run.driver import Progress, finish_frames, quiet, start_engine
from drcn_engine.run.planning import Plan, prepared
from drcn_engine.run.record import Record
from drcn_engine.run.shadowing import with_shadow
from drcn_engine.run.shot import Shot, cache_of
from drcn_engine.run.summary import Summary, advice_on, figures_of, findings_of
from drcn_engine.run.writer import copy_frame, finish_movie, write_frame
from drcn_engine.screening import Screening, screen
from drcn_engine.shadows import Unshadowed
from drcn_engine.storage.store import key_of, limit_bytes

if TYPE_CHECKING:
    from drcn_engine.engine import Engine


def inpaint(job: Job, progress: Progress | None = None, chunk: range | None = None) -> Summary:
    """Write the job's clean plate, skipping the frames that it has already written.

    Args:
        progress: Called on this thread as `progress(stage, done, total)`. Raise in it to stop the run.
        chunk: Write only those of the job's frames that lie in this range. They come out as in a whole run.

    Raises:
        InputError: With one line for each problem. Nothing has been written over.
    """
    return _run(job, progress or quiet, chunk, always_analyse=False)


def analyse(job: Job, progress: Progress | None = None) -> Summary:
    """The whole-shot pass alone, into the job's cache, where later runs find it. No frame is written."""
    return _run(job, progress or quiet, range(0), always_analyse=True)


def _run(job: Job, progress: Progress, chunk: range | None, *, always_analyse: bool) -> Summary:
    seconds: dict[str, float] = {}
    with contextlib.ExitStack() as stack:
        with _timed(seconds, "check"):
            progress("check", 0, 1)
            shot, plan = stack.enter_context(prepared(job, chunk, cache_of(job)))
            progress("check", 1, 1)
        footage, engine = shot.footage, None
        given: Footage = footage  # to the engine
        if job.cache is None:  # a folder that the job names is its owner's to clear
            stack.callback(shot.cache.prune, limit_bytes())

        # Which frames the last analysis of this plate saw tells which the next will ask for.
        plate_digests = [frame_digest(picture.header, footage.file_digests) for picture in shot.inputs.plates.values()]
        key = key_of("last analysis", plate_digests, shot.job_digest)
        last = shot.cache.recall(key) or {"digests": [], "cuts": [], "motion": "", "screening": asdict(Screening())}
        to_fill = (number for number in plan.render if footage.masks(number).hole.any())
        if shot.decisions.coverage["matte"] != "empty" and (always_analyse or next(to_fill, None) is not None):
            digests, seen = [footage.digest(number) for number in footage.numbers], set(last["digests"])
            unseen = [number for number, digest in zip(footage.numbers, digests, strict=True) if digest not in seen]
            footage.read_ahead(unseen or plan.render)  # while torch is imported
            if job.shadows == "remove":
                with _timed(seconds, "shadows"):
                    given = Unshadowed(footage, shot.cache, progress)
            reading = footage.reading_around([] if unseen else plan.render)
            with _timed(seconds, "start"), reading, ThreadPoolExecutor(1, "drcn-screen") as beside:
                beside.submit(screen, given, shot.cache)  # the engine then finds it in the store
                engine = start_engine(job, given, shot.cache)
            with _timed(seconds, "analyse"):
                engine.analyse(progress)
            footage.read_ahead(())
            last = {
                "digests": digests,
                "cuts": engine.cuts,
                "motion": engine.motion,
                "screening": asdict(engine.screening if given is footage else screen(footage, shot.cache)),
            }
            if unseen:
                shot.cache.remember(key, last)

        found, records = Screening.from_dict(last["screening"]), []
        if not always_analyse:
            with _timed(seconds, "render"):
                records = _render(shot, plan, given, engine, progress)
            if shot.movie:
                with _timed(seconds, "encode"):
                    finish_movie(shot, plan, progress)
        return Summary(
            output=plan.output,
            written=plan.render,
            skipped=plan.skip,
            copied=plan.copy,
            encoding=plan.encoding,
            encoding_reason=plan.encoding_reason,
            device=str(engine.device) if engine else "",
            cuts=last["cuts"],
            motion=last["motion"],
            warnings=plan.warnings + advice_on(job, found) + (engine.warnings if engine else []),
            **findings_of(found),
            seconds=seconds,
            **figures_of(records),
        )


def _render(shot: Shot, plan: Plan, given: Footage, engine: "Engine | None", progress: Progress) -> list[Record]:
    def finish(number: int, fill: Fill) -> Record | None:
        if number in shot.outputs.copies:
            copy_frame(shot, number)
            return None
        hole, fill = with_shadow(given, number, shot.footage.hole(number), fill)
        return write_frame(shot, number, hole, fill, engine.device.type if engine else "")

    paths, to_do = shot.outputs.paths, sorted(plan.render + plan.copy)
    records = [shot.record(number) for number in plan.skip if number not in shot.outputs.copies]
    progress("render", 0, len(to_do))
    with contextlib.closing(finish_frames(engine, to_do, plan.render, finish)) as finished:
        for done, record in enumerate(finished, 1):
            records.append(record)
            progress("render", done, len(to_do))
    if whole := [file_of(paths[number]) for number in to_do + plan.skip]:
        sweep(whole[0].parent, {path.name for path in whole})
    return [record for record in records if record]


@contextlib.contextmanager
def _timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[stage] = round(time.perf_counter() - start, 3)
