"""One shot's engine: analyse once, then fill any frames."""

import contextlib
import itertools
import math
from collections.abc import Generator, Sequence
from functools import partial

from drcn_engine.analysis.path import Progress, analyse
from drcn_engine.analysis.stages import Stages
from drcn_engine.device import passed_over, pick_device
from drcn_engine.fill.confidence import rated
from drcn_engine.fill.live import with_clones
from drcn_engine.fill.paint import as_painted
from drcn_engine.fill.path import Filler
from drcn_engine.footage import NO_FILL, Fill, Footage, Settings
from drcn_engine.network.store import Networks, load_weights
from drcn_engine.scene.effort import EFFORTS
from drcn_engine.scene.pictures import Pictures
from drcn_engine.scene.result import ShotAnalysis
from drcn_engine.screening import Screened, Screening, screen
from drcn_engine.storage.store import Store
from drcn_engine.weights import SHIPPED_WEIGHTS
from drcn_engine.workers import alone, side_by_side


class Engine:
    # Set by `analyse`.
    screening: Screening
    analysis: ShotAnalysis
    filler: Filler

    def __init__(
        self,
        footage: Footage,
        settings: Settings,
        store: Store,
        *,
        networks: Networks | None = None,
        proxy_side: int | None = None,
        reach: float = math.inf,
    ) -> None:
        """The keywords are for training and ablations; `reach` limits how many frames away the plate is searched."""
        self.footage, self.settings, self.store, self.reach = footage, settings, store, reach
        self.proxy_side = proxy_side or EFFORTS[settings.quality].proxy_side
        self.device = pick_device(settings.device)
        self.warnings = passed_over() if settings.device == "auto" else []
        weights = settings.weights or SHIPPED_WEIGHTS
        self.networks = networks or alone(lambda: load_weights(weights).to(self.device), self.device)

    def analyse(self, progress: Progress = lambda *_: None) -> None:
        """The whole-shot pass. With a warm cache it asks the footage for digests alone."""
        self.screening = screen(self.footage, self.store)
        self._screened = Screened(self.footage, self.screening)
        pictures = Pictures(self._screened, self.store, self.device, self.proxy_side)
        self._indices = {number: index for index, number in enumerate(pictures.numbers)}
        stages = alone(partial(Stages, pictures, self.networks, self.settings, self.reach), self.device)
        self.analysis = analyse(stages, [self._indices[number] for number in self.screening.filled], progress)
        parts = self.analysis.sources, self.networks.drcn, self.settings, self.analysis.grain
        self.filler = alone(partial(Filler, *parts), self.device)

    @property
    def cuts(self) -> list[int]:
        """The frame numbers that start a new take."""
        return [self.footage.numbers[index] for index in self.analysis.cuts]

    @property
    def motion(self) -> str:
        return self.analysis.motion

    def fills(self, numbers: Sequence[int]) -> Generator[Fill, None, None]:
        """The fill of each of these frames, which ascend. Call `analyse` first."""
        indices, run_of = [self._indices[number] for number in numbers], self.filler.pictures.run_of
        tasks = (partial(self._fill, run, list(wanted)) for run, wanted in itertools.groupby(indices, run_of))
        with contextlib.closing(side_by_side(tasks, self.device)) as runs:
            for fills in runs:
                yield from fills

    def _fill(self, run: range, indices: list[int]) -> list[Fill]:
        pictures = self.filler.pictures
        fills = dict.fromkeys(indices, NO_FILL)
        if wanted := [index for index in indices if pictures.hole(index).any()]:
            for index, values in zip(wanted, self.filler.fill(self.analysis.trace(run), run, wanted), strict=True):
                values = with_clones(pictures, index, values, self.analysis.clones(index))
                fills[index] = rated(as_painted(self.analysis.sources, index, values, relight=self.settings.relight))
        return [self._screened.restore(pictures.numbers[index], fill) for index, fill in fills.items()]
