from typing import Any

import pyblish.api

from drcn_engine.publish import FAMILY
from drcn_engine.publish.instances import add_file


class ExtractDrcnMovie(pyblish.api.InstancePlugin):
    """The before and after movie, which was encoded as the frames were read."""

    label = "Review movie"
    order = pyblish.api.ExtractorOrder
    families = [FAMILY]

    def process(self, instance: Any) -> None:
        data = instance.data
        timing = {"frameStart": data["frameStartHandle"], "frameEnd": data["frameEndHandle"], "fps": data["fps"]}
        add_file(instance, "review", data["drcnInspection"].movie.name, "review", **timing)
