from typing import Any

import pyblish.api

from drcn_engine.publish import FAMILY
from drcn_engine.publish.inspection import RENDER_AGAIN


class ValidateDrcnNan(pyblish.api.InstancePlugin):
    """No sample is NaN or infinite unless the plate's was."""

    label = "No new NaN"
    order = pyblish.api.ValidatorOrder
    families = [FAMILY]

    def process(self, instance: Any) -> None:
        instance.data["drcnInspection"].require("nan", RENDER_AGAIN)
