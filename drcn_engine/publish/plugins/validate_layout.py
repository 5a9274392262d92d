from typing import Any

import pyblish.api

from drcn_engine.publish import FAMILY
from drcn_engine.publish.inspection import RENDER_AGAIN


class ValidateDrcnLayout(pyblish.api.InstancePlugin):
    """Windows, pixel aspect, channels and timecode match the plate."""

    label = "Layout"
    order = pyblish.api.ValidatorOrder
    families = [FAMILY]

    def process(self, instance: Any) -> None:
        instance.data["drcnInspection"].require("layout", RENDER_AGAIN)
