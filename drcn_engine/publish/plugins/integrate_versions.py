import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyblish.api

from drcn_engine.errors import DrcnError
from drcn_engine.files.disk import sha256_of
from drcn_engine.publish import FAMILY
from drcn_engine.publish.instances import active_instances, destination_of
from drcn_engine.publish.versions import Transfer, draft, withdraw


class IntegrateDrcnVersions(pyblish.api.ContextPlugin):
    """Make the next version of every clean plate, or of none."""

    label = "Integrate"
    order = pyblish.api.IntegratorOrder
    families = [FAMILY]

    def process(self, context: Any) -> None:
        if not all(result["success"] for result in context.data.get("results", ())):
            raise DrcnError("An earlier plug-in failed.")  # pyblish itself stops only for a validator
        targets = [(one, destination) for one in active_instances(context) if (destination := destination_of(one))]
        with contextlib.ExitStack() as drafting, contextlib.ExitStack() as undo:
            drafts = [drafting.enter_context(draft(where, list(_transfers(one)))) for one, where in targets]
            versions = []
            for ready in drafts:
                versions.append(ready.commit())
                if versions[-1].is_new:
                    undo.callback(withdraw, versions[-1].folder)
            undo.pop_all()
        for (instance, _), version in zip(targets, versions, strict=True):
            instance.data.update(version=version.number, drcnPublished=str(version.folder), drcnIsNew=version.is_new)


def _transfers(instance: Any) -> Iterator[Transfer]:
    """Frames and movies are named for the version. Other files, a studio's among them, keep their names."""
    frames = {frame.path.absolute(): frame for frame in instance.data["drcnInspection"].frames}
    for representation in instance.data["representations"]:
        names, folder = representation["files"], representation.get("stagingDir") or instance.data["stagingDir"]
        for path in (Path(folder, name) for name in ([names] if isinstance(names, str) else names)):
            if frame := frames.get(path):
                yield Transfer(path, frame.sha256, f".{frame.number:04d}{path.suffix.lower()}")
            else:
                is_movie = isinstance(names, str) and "review" in representation.get("tags", ())
                yield Transfer(path, sha256_of(path), f"_{path.name}" if is_movie else "")
