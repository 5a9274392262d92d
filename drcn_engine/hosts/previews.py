"""A preview cleans one frame, in draft quality, from a few others, spread over its reach."""

import contextlib
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import drcn_engine
from drcn_engine.errors import InputError
from drcn_engine.files.sequence import written_pattern
from drcn_engine.hosts import takes
from drcn_engine.hosts.orders import Order, Outcome, Progress
from drcn_engine.job import Job


@contextlib.contextmanager
def _thinned(job: Job, numbers: Sequence[int]) -> Iterator[tuple[Job, Callable[[str], str]]]:
    """The job on links to just these frames, and what puts the real folders back into its messages."""
    with tempfile.TemporaryDirectory(prefix="drcn-") as name:
        patterns = {role: written_pattern(getattr(job, role)) for role in ("plate", "matte")}
        links = {role: Path(name, role, getattr(job, role).name) for role in patterns}
        for role, pattern in patterns.items():
            assert pattern
            links[role].parent.mkdir()
            for file in map(pattern.path, numbers):
                try:
                    links[role].with_name(file.name).symlink_to(file.resolve(strict=True))
                except OSError:  # Windows lets few users make links
                    shutil.copyfile(file, links[role].with_name(file.name))

        def restored(text: str) -> str:
            for role, link in links.items():
                text = text.replace(str(link.parent), str(getattr(job, role).parent))
            return text

        yield job.replace(**links, quality="draft"), restored


def preview(order: Order, progress: Progress) -> Outcome:
    job, frames = takes.write_job(order)
    with _thinned(job, order.neighbours) as (thin, restored):
        try:
            summary = drcn_engine.inpaint(thin, progress)
        except InputError as error:
            raise InputError(restored(str(error))) from None
    number, first, last = (one - order.offset for one in (frames[0], min(order.neighbours), max(order.neighbours)))
    notes = [f"Preview of frame {number}, from {len(order.neighbours)} frames of {first}-{last}."]
    notes += [restored(warning) for warning in summary.warnings if not warning.endswith("there are gaps.")]
    if summary.paint_frame is not None:
        notes.append(f"{summary.invented:.0%} is invented here. A render, or more preview reach, may see more of it.")
    return Outcome("\n".join(notes), number, number)
