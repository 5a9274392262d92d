"""A shot's files as the engine's Footage."""

import contextlib
import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from drcn_engine.files.channels import Channel, Stored, named
from drcn_engine.files.frames import read_colour, read_part
from drcn_engine.files.header import Header, Planes, place
from drcn_engine.files.matte_ids import picked
from drcn_engine.files.mattes import Matte, joined, read_matte, read_stored, solid, stretched, threshold_of
from drcn_engine.files.movie import close_movies
from drcn_engine.footage import CleanFrame, Encoding, Mask, Masks, Pixels
from drcn_engine.job import Job
from drcn_engine.run.hole import Hole, make_hole
from drcn_engine.run.inputs import Inputs, same_size, shifted_canvas
from drcn_engine.run.matte_reading import Reading
from drcn_engine.storage.spill import Arrays, Spill

IO_THREADS = min(os.cpu_count() or 1, 8)
MOST_AHEAD = 48  # frames
PIXEL_BYTES = 16  # of a decoded frame and its masks, at most


class FileFootage:
    """Made by `open_footage`, which fills in these four."""

    readings: dict[str, Reading]  # by role
    frame_digests: dict[int, str]
    encoding: Encoding
    file_digests: dict[Path, str]  # SHA-256 of each input that the job reads

    def __init__(self, job: Job, inputs: Inputs) -> None:
        self.job, self.inputs, self.canvas = job, inputs, inputs.canvas
        self._plate_numbers = {picture.header.path: number for number, picture in inputs.plates.items()}
        self.numbers, self.size, self.clean_numbers = inputs.numbers, inputs.canvas.shape, sorted(inputs.cleans)
        self._spill = Spill()
        room = self._spill.budget_bytes // (PIXEL_BYTES * self.canvas.width * self.canvas.height)
        self._lead = max(1, min(MOST_AHEAD, room // 2))
        self._pool = ThreadPoolExecutor(IO_THREADS, "drcn-read")
        self._ahead: deque[int] = deque()
        self._ahead_lock = threading.Lock()
        # Still mattes on a plate whose windows never move make the same hole on every frame.
        steady = len({(picture.window, picture.header.display) for picture in inputs.plates.values()}) == 1
        self.one_hole = steady and all(len({h.path for h in f.headers.values()}) == 1 for f in inputs.mattes.values())

    def digest(self, number: int) -> str:
        return self.frame_digests[number]

    def plate(self, number: int) -> Pixels:
        self._top_up(number)
        return self._plate(number)

    def masks(self, number: int) -> Masks:
        hole, *held = self._hole_arrays(number)[2:]
        return self._masks(number, hole, *held)

    def hole(self, number: int) -> Hole:
        weight, overlap, hole, *held = self._hole_arrays(number)
        return Hole(self._masks(number, hole, *held), weight, int(overlap[0]))

    def clean_frame(self, number: int) -> CleanFrame:
        pixels, *clean = self._spill.get((number, "clean"), lambda: self._read_clean(number))
        return CleanFrame(pixels, *clean)

    def read_ahead(self, numbers: Iterable[int]) -> None:
        """Decode these frames in the background, keeping a little ahead of the calls to `plate`."""
        with self._ahead_lock:
            self._ahead = deque(numbers)
            for _ in range(min(len(self._ahead), self._lead)):
                self._submit_next()

    @contextlib.contextmanager
    def reading_around(self, numbers: Sequence[int]) -> Iterator[None]:
        """For as long as the block lasts, one thread decodes the frames nearest to these, as likely references."""
        stop = threading.Event()

        def read() -> None:
            nearest = sorted(self.numbers, key=lambda number: max(numbers[0] - number, number - numbers[-1]))
            for number in nearest[: self._lead]:
                if not stop.is_set():
                    self._decode(number)

        if numbers:
            self._pool.submit(read)
        try:
            yield
        finally:
            stop.set()

    def close(self) -> None:
        self.read_ahead(())
        self._pool.shutdown(cancel_futures=True)
        self._spill.close()
        close_movies()

    def _top_up(self, number: int) -> None:
        with self._ahead_lock:
            # A frame from beyond the queue's head is a look aside, not progress.
            while self._ahead and 0 <= self._ahead[0] - number <= self._lead:
                self._submit_next()

    def _submit_next(self) -> None:
        self._pool.submit(self._decode, self._ahead.popleft())

    def _decode(self, number: int) -> None:
        """A failure here is raised again to whoever needs the frame."""
        self._plate(number)
        self.masks(number)

    def _plate(self, number: int) -> Pixels:
        picture = self.inputs.plates[number]

        def read() -> Arrays:
            return [read_colour(picture.header, picture.channels, self.canvas, self._own_part(number))]

        return self._spill.get((number, "plate"), read)[0]

    def _own_part(self, number: int) -> Planes | None:
        """Where a named matte lies beside the colour, the channels of both from one decoding."""
        picture = self.inputs.plates[number]
        own = [
            channel.name
            for files in self.inputs.mattes.values()
            if files.channels and files.headers[number] is picture.header
            for group in files.options(picture.header)
            for channel in group
            if channel.part == picture.part
        ]
        if not own:
            return None
        names = list(dict.fromkeys([channel.name for channel in picture.channels] + own))
        planes = self._spill.get((number, "own"), lambda: list(read_part(picture.header, picture.part, names).values()))
        return dict(zip(names, planes, strict=True))

    def decode(self, header: Header, channels: Sequence[Channel]) -> Stored:
        """`read_stored`, which does not decode a plate again for its own matte."""
        number = self._plate_numbers.get(header.path)
        if number is not None and all(channel.part == self.inputs.plates[number].part for channel in channels):
            own = self._own_part(number) or {}
            if all(channel.name in own for channel in channels):
                return {channel: own[channel.name] for channel in channels}
        return read_stored(header, channels)

    def matte(self, role: str, number: int) -> Matte:
        """The matte, the holdout or the surface on the canvas, not yet inverted."""
        files, reading, plate = self.inputs.mattes[role], self.readings[role], self.inputs.plates[number]
        header = files.headers[number]
        stored = self.decode(header, files.labelled(header, reading.labels))
        part = next(iter(stored)).part
        threshold = threshold_of(header, part, invert=role == "matte" and self.job.invert_matte)
        if files.ids:
            stored, _ = picked(header, stored, files.ids)
        elif reading.is_id_mask:
            stored = {channel: plane > 0 for channel, plane in stored.items()}
        if role == "matte" and self.job.matte_threshold is not None:
            threshold = self.job.matte_threshold
        if self.job.matte_fit == "scale" and not same_size(plate, header, part):
            display = plate.header.display
            return Matte(stretched(header, stored, display, self.canvas), threshold, self.canvas.overlap(display))
        canvas = shifted_canvas(self.canvas, plate, header, part)
        extent = canvas.overlap(header.display.union(header.parts[part].window))
        return Matte(joined(header, stored, canvas), threshold, extent)

    def erased_alpha(self, number: int) -> str | None:
        """The name of the plate's alpha, if the hole is where that is clear. The fill would be invisible under it."""
        files, plate = self.inputs.mattes["matte"], self.inputs.plates[number]
        header, colour = files.headers[number], plate.channels[0]
        if not self.job.invert_matte or files.ids or header.stamp != plate.header.stamp:
            return None
        channels = files.labelled(header, self.readings["matte"].labels)
        beside = (
            c for c in channels if (c.part, c.prefix, c.role) == (colour.part, colour.prefix, "a") and c != colour
        )
        return next((channel.name for channel in beside), None)

    def _masks(self, number: int, hole: Mask, holdout: Mask | None = None) -> Masks:
        if "surface" not in self.readings:
            return Masks(hole, holdout)
        number = self.numbers[0] if self.one_hole else number
        (surface,) = self._spill.get((number, "surface"), lambda: [self.matte("surface", number).mask()])
        return Masks(hole, holdout, surface)

    def _hole_arrays(self, number: int) -> Arrays:
        number = self.numbers[0] if self.one_hole else number

        def make() -> Arrays:
            window = self.inputs.plates[number].window
            no_data = None if window == self.canvas else ~place(np.ones(window.shape, bool), window, self.canvas)
            holdout = self.matte("holdout", number) if "holdout" in self.readings else None
            hole = make_hole(self.job, self.matte("matte", number), holdout, no_data)
            held = [] if hole.masks.holdout is None else [hole.masks.holdout]
            return [hole.weight, np.array([hole.overlap]), hole.masks.hole, *held]

        return self._spill.get((number, "hole"), make)

    def _read_clean(self, number: int) -> Arrays:
        picture = self.inputs.cleans[number]
        canvas = shifted_canvas(self.canvas, self.inputs.plates[number], picture.header, picture.part)
        clean: Mask = place(np.ones(picture.window.shape, bool), picture.window, canvas)
        if self.job.clean_alpha:
            clean &= solid(read_matte(picture.header, named(picture.header, "A", self.job.view)[:1], canvas))
        return [read_colour(picture.header, picture.channels, canvas), *([] if clean.all() else [clean])]
