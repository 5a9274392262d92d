"""A movie as a job's output.

A movie cannot be written a frame at a time. So each frame's fill waits in a hidden folder beside it, where a stopped
job finds it again, and the movie is encoded when all are there.
"""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace

import numpy as np

from drcn_engine.errors import DrcnError, InputError
from drcn_engine.files.frames import check_unchanged, writing
from drcn_engine.files.header import Edit
from drcn_engine.files.movie_writing import MovieWriter
from drcn_engine.files.samples import to_float
from drcn_engine.footage import Encoding
from drcn_engine.job import Job
from drcn_engine.movies import file_of
from drcn_engine.movies.seal import is_sealed
from drcn_engine.movies.writer import Change
from drcn_engine.run.driver import Progress
from drcn_engine.run.inputs import Inputs
from drcn_engine.run.outputs import Outputs
from drcn_engine.run.record import Record
from drcn_engine.storage.store import Store, key_of


class MovieOutput:
    def __init__(self, job: Job, inputs: Inputs, outputs: Outputs, encoding: Encoding, digest: str) -> None:
        """`digest` is of all that decides the frames' fills."""
        self.numbers, self.path = list(outputs.paths), file_of(next(iter(outputs.paths.values())))
        self._plates = [inputs.plates[number] for number in self.numbers]
        frames = [(picture.header, picture.channels) for picture in self._plates]
        self.writer = MovieWriter(frames, self.path, encoding, job.colorspace)
        self._fills, self._digest = Store(self.path.with_name(f".{self.path.name}.drcn")), digest

    def is_intact(self) -> bool:
        try:
            return is_sealed(self.path)
        except InputError:
            return False

    def keep(self, number: int, edit: Edit, record: Record) -> None:
        """The values are the colour channels in order, and then any alpha."""
        channels = {f"channel{at}": values for at, values in enumerate(edit.values.values())}
        self._fills.save(self._key("fill", number), {"pixels": edit.index.astype(np.uint32), **channels})
        # A movie's pixels are not bit-exact, so what proves that a frame's are would only weigh on its tags.
        self._fills.remember(self._key("record", number), asdict(replace(record, checksum="", region="")))

    def has(self, number: int) -> bool:
        return self.record(number) is not None and self._fills.load(self._key("fill", number)) is not None

    def record(self, number: int) -> Record | None:
        """Of a fill that is waiting."""
        fields = self._fills.recall(self._key("record", number))
        return Record(**fields) if fields else None

    def encode(self, progress: Progress, before_replacing: Callable[[], None]) -> None:
        """Write the movie from the fills, whole or not at all."""

        def changes() -> Iterator[Change]:
            for done, number in enumerate(self.numbers):
                progress("encode", done, len(self.numbers))
                fill = self._fills.load(self._key("fill", number))
                if fill is None:
                    raise DrcnError(f"the fill of frame {number} has gone from {self._fills.folder}")
                channels = [to_float(fill[name]).astype(np.float32) for name in sorted(fill.keys() - {"pixels"})]
                yield Change(fill["pixels"].astype(np.intp), channels)

        records = [record.as_text() for record in map(self.record, self.numbers) if record]
        with writing(self.path) as partial:
            if len(records) < len(self.numbers):
                raise DrcnError(f"some frames' fills have gone from {self._fills.folder}")
            self.writer.write(partial, changes(), records)
            for picture in self._plates:
                check_unchanged(picture.header)
            before_replacing()
        progress("encode", len(self.numbers), len(self.numbers))

    def discard_fills(self) -> None:
        shutil.rmtree(self._fills.folder, ignore_errors=True)

    def _key(self, kind: str, number: int) -> str:
        return key_of(kind, self._digest, number)
