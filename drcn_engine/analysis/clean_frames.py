"""Clean frames count as sightings, and win where they are the nearer."""

from drcn_engine.analysis.motion import ShotMotion
from drcn_engine.analysis.points import PARTLY, Found, Points, travel
from drcn_engine.device import upload
from drcn_engine.imaging import columns
from drcn_engine.scene.sources import Kind, Sources, is_kind, source_of
from drcn_engine.scene.trace import Cells

NEAREST = 8  # each way, that a frame may draw on
# Paint has no shadow or fringe of the object in it. Where the camera alone brings it, it holds against the plate's
# own sightings as if it were this much nearer, on both sides, so that it does not come and go.
PREFERENCE = 16
CALM = 0.5  # a sighting with more strain than this has followed a subject, which the paint knows nothing of


def with_clean_frames(motion: ShotMotion, cells: Cells, frames: range, sides: list[Found]) -> list[Found]:
    """`sides` are the sightings behind and ahead."""
    pictures, sides = motion.pictures, list(sides)
    behind = [index for index in pictures.painted if index < frames[0]][-NEAREST:]
    ahead = [index for index in pictures.painted if index > frames[-1]][:NEAREST]
    near = [*behind, *(index for index in pictures.painted if index in frames), *ahead]
    start, anchor = Points.at(cells, 1, pictures), upload(cells.anchor, pictures.device).long()
    for index in sorted(near, key=lambda index: abs(index - frames[len(frames) // 2])):
        source, age = source_of(index, Kind.CLEAN_FRAME), (index - start.frame).abs()
        points, arrived = travel(motion, start, frames, index)
        seen = upload(Sources(pictures).proxy(source).cells[None, -1:], pictures.device)
        shown = points.read(seen) * arrived
        for side, on_side in enumerate((start.frame >= index, start.frame < index)):
            found, ages = sides[side], sides[side].ages(start)
            preferred = points.rigid & (found.strain < CALM) & is_kind(found.source, Kind.PLATE)
            preferred &= age <= PREFERENCE * ages
            from_other_side = is_kind(found.source, Kind.CLEAN_FRAME) & found.is_ahead(start).ne(bool(side))
            wins = preferred | (on_side & ((age <= ages) | from_other_side))
            sides[side] = found.taking(source, points, shown, (columns(wins, anchor) & (shown > PARTLY)).float())
    return sides
