from typing import Any

import pyblish.api

from drcn_engine.files.sequence import describe_frames
from drcn_engine.publish import FAMILY
from drcn_engine.publish.inspection import RENDER_AGAIN


class ValidateDrcnPixels(pyblish.api.InstancePlugin):
    """Outside the hole and its feather, every sample is the original plate's."""

    label = "Untouched pixels"
    order = pyblish.api.ValidatorOrder
    families = [FAMILY]

    def process(self, instance: Any) -> None:
        inspection = instance.data["drcnInspection"]
        if earlier := [frame.number for frame in inspection.frames if frame.earlier_matte]:
            self.log.warning(
                "The base made %s with another matte, so only the number of changed pixels could be checked.",
                describe_frames(earlier),
            )
        inspection.require("pixels", RENDER_AGAIN)
