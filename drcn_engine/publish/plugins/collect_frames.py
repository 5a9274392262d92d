import os
from pathlib import Path
from typing import Any

import pyblish.api

from drcn_engine.publish import FAMILY
from drcn_engine.publish.inspection import inspect
from drcn_engine.publish.instances import absolute
from drcn_engine.review.viewer import BUILT_IN_CONFIG


class CollectDrcnFrames(pyblish.api.InstancePlugin):
    """Read the render once for all the validators and the movie, and describe it."""

    label = "Collect frames"
    order = pyblish.api.CollectorOrder + 0.2
    families = [FAMILY]

    def process(self, instance: Any) -> None:
        data, job = instance.data, instance.data["drcnJob"]
        data["drcnInspection"] = inspection = inspect(job, Path(data["stagingDir"], "review.mp4"))
        first, last = inspection.frames[0], inspection.frames[-1]
        data.update(
            frameStart=first.number + data["handleStart"],
            frameEnd=last.number - data["handleEnd"],
            frameStartHandle=first.number,
            frameEndHandle=last.number,
            fps=inspection.fps,
            colorspace=job.colorspace or inspection.colorspace or None,
        )
        names, extension = [frame.path.name for frame in inspection.frames], first.path.suffix[1:].lower()
        frames: dict[str, Any] = {
            "name": extension,
            "ext": extension,
            "files": names if len(names) > 1 else names[0],
            "stagingDir": str(first.path.parent.absolute()),
            "frameStart": first.number,
            "frameEnd": last.number,
            "fps": inspection.fps,
            "tags": [],
        }
        if data["colorspace"]:
            config = os.environ.get("OCIO") or BUILT_IN_CONFIG
            config = absolute(config) if os.path.exists(config) else config
            # AYON converts no colours without the config. It fills in its own roots, if any, in the template.
            frames["colorspaceData"] = {
                "colorspace": data["colorspace"],
                "config": {"path": config, "template": config},
            }
        data["representations"].append(frames)
