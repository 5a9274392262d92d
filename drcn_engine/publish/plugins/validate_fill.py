from typing import Any

import pyblish.api

from drcn_engine.publish import FAMILY
from drcn_engine.publish.inspection import RENDER_AGAIN


class ValidateDrcnFill(pyblish.api.InstancePlugin):
    """Inside the hole, every pixel is the one that drcn rendered."""

    label = "Fill as rendered"
    order = pyblish.api.ValidatorOrder
    families = [FAMILY]

    def process(self, instance: Any) -> None:
        instance.data["drcnInspection"].require("fill", RENDER_AGAIN)
