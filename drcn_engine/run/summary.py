"""What a run did, and where the artist should look."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from typing import Any

from drcn_engine.files.sequence import describe_frames
from drcn_engine.job import Job
from drcn_engine.run.record import Record
from drcn_engine.screening import Screening

LEAST_CONFIDENT = 5
SEPARATE_DIP = 0.05  # confidence must recover by this much between two faults
WORTH_PAINTING = 0.01  # of a frame's hole


@dataclass(frozen=True)
class Summary:
    """The figures cover the frames written and those skipped, so a resumed run reports what a whole one would."""

    output: str
    written: list[int]
    skipped: list[int]  # this job had already written them
    copied: list[int]  # from the base
    encoding: str
    encoding_reason: str
    device: str  # empty if nothing needed filling
    hole_pixels: int
    confidence: float  # 0..1, the mean of the frames', each weighted by its hole
    invented: float  # 0..1, the share of those pixels that no frame showed
    least_confident: list[int]  # one frame for each fault, the worst first
    paint_frame: int | None  # where a clean frame would replace the most invention
    holdout_overlap: int  # pixels of the matte that the holdout kept
    holdout_frames: list[int]  # the frames that have some
    cuts: list[int]  # the frames that start a new take
    warnings: list[str]
    seconds: dict[str, float]  # by stage, in order
    motion: str = ""  # what the background was found to do: locked, planar or free; empty if nothing needed filling
    dropouts: list[int] = field(default_factory=list)  # the frames where the matte misses the object
    bars: list[int] = field(default_factory=list)  # pixels at the top, bottom, left and right; empty if none

    def as_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        return asdict(self)


def least_confident(records: Collection[Record], count: int = LEAST_CONFIDENT) -> list[int]:
    """The worst frame of each separate dip in confidence, the deepest first."""
    left = {record.frame: record.confidence for record in records if record.pixels}
    worst: list[int] = []
    while left and len(worst) < count:
        bottom = min(left, key=lambda frame: (left[frame], frame))
        worst.append(bottom)
        for direction in (-1, 1):  # its slopes go with it, up to where confidence clearly falls again
            frame, rim = bottom + direction, left[bottom]
            while frame in left and left[frame] > rim - SEPARATE_DIP:
                rim = max(rim, left.pop(frame))
                frame += direction
        del left[bottom]
    return worst


def findings_of(found: Screening) -> dict[str, Any]:
    """The fields of Summary that follow from screening."""
    return {"dropouts": found.dropouts, "bars": found.bars.depths if found.bars else []}


def advice_on(job: Job, found: Screening) -> list[str]:
    advice = []
    if found.fringe:
        advice.append(
            f"The object seems to show up to {found.fringe} px outside the matte. "
            f"--grow {job.grow + found.fringe} would remove that."
        )
    if found.dropouts:
        advice.append(
            f"The matte seems to miss the object on {describe_frames(found.dropouts)}. It stays in the picture there, "
            "and is kept out of the other frames. Mend the matte to remove it."
        )
    return advice


def figures_of(records: Collection[Record]) -> dict[str, Any]:
    """The fields of Summary that follow from the frames' records."""
    pixels = sum(record.pixels for record in records)
    invented = {r.frame: r.invented * r.pixels for r in records if r.invented >= WORTH_PAINTING}
    # Among near equals the middle one is best: paint is tracked least far from there.
    most = max(invented.values(), default=0)
    best = sorted(frame for frame, area in invented.items() if area >= 0.95 * most)
    return {
        "hole_pixels": pixels,
        "confidence": round(sum(r.confidence * r.pixels for r in records) / pixels, 4) if pixels else 1.0,
        "invented": round(sum(r.invented * r.pixels for r in records) / pixels, 4) if pixels else 0.0,
        "least_confident": least_confident(records),
        "paint_frame": best[len(best) // 2] if best else None,
        "holdout_overlap": sum(record.overlap for record in records),
        "holdout_frames": sorted(record.frame for record in records if record.overlap),
    }
