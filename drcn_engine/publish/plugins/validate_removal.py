from typing import Any

import pyblish.api

from drcn_engine.errors import DrcnError
from drcn_engine.files.sequence import describe_frames
from drcn_engine.publish import FAMILY


class ValidateDrcnRemoval(pyblish.api.InstancePlugin):
    """The result is not just the plate. On some frames it may be, as an object comes and goes."""

    label = "Something removed"
    order = pyblish.api.ValidatorOrder
    families = [FAMILY]

    def process(self, instance: Any) -> None:
        frames = instance.data["drcnInspection"].frames
        untouched = [frame.number for frame in frames if frame.is_plate]
        if len(untouched) == len(frames):
            raise DrcnError(
                f"{instance.data['drcnJob'].output} is the plate itself on every frame. "
                "Check the matte, its channel and the holdout, then render again."
            )
        if untouched:
            self.log.warning("Nothing was removed from %s.", describe_frames(untouched))
