"""manifest.json: what a version is, and all that is needed to render it again."""

import datetime
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from drcn_engine.errors import InputError
from drcn_engine.files.disk import sha256_of
from drcn_engine.publish.inspection import Inspection
from drcn_engine.publish.instances import absolute, portable_fields
from drcn_engine.run.summary import figures_of
from drcn_engine.versioning import check_format
from drcn_engine.weights import SHIPPED_WEIGHTS

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
WEIGHTS_FILE = "weights.safetensors"


def make_manifest(instance: Any) -> dict[str, Any]:
    data, inspection = instance.data, instance.data["drcnInspection"]
    figures = figures_of(inspection.records)
    return {
        "format_version": FORMAT_VERSION,
        "status": "pending review",
        "shot": data["drcnShot"],
        "task": data["task"],
        "product": data["productName"],
        "user": instance.context.data.get("user"),
        "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "comment": data["comment"],
        "source": data["source"],
        "request": instance.context.data.get("drcnRequest"),
        "frame_start": data["frameStart"],
        "frame_end": data["frameEnd"],
        "handle_start": data["handleStart"],
        "handle_end": data["handleEnd"],
        "fps": data["fps"],
        "colorspace": data["colorspace"],
        **{name: figures[name] for name in ("confidence", "invented", "least_confident")},
        "job": _job_as_rendered(portable_fields(data["drcnJob"]), inspection),
        "engine_version": inspection.engine_version,
        "weights_sha256": inspection.weights_sha256,
        "inputs": {absolute(path): digest for path, digest in inspection.input_sha256.items()},
        "outputs": [
            {
                "frame": frame.number,
                "sha256": frame.sha256,
                "from_base": frame.from_base,
                "device": frame.record.device if frame.record else "",
            }
            for frame in inspection.frames
        ],
    }


def _job_as_rendered(fields: dict[str, Any], inspection: Inspection) -> dict[str, Any]:
    """With what the job left open now settled, and without its leave to write over things."""
    rendered = [frame.record for frame in inspection.frames if frame.record and not frame.from_base]
    devices = {record.device for record in rendered if record.device}
    fields = {
        **fields,
        "context": f"{inspection.context[0]}-{inspection.context[-1]}",
        "device": devices.pop() if len(devices) == 1 else "auto",
        "overwrite": False,
    }
    return fields if inspection.weights_sha256 == sha256_of(SHIPPED_WEIGHTS) else {**fields, "weights": WEIGHTS_FILE}


def write_manifest(path: Path, manifest: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest of a version's folder."""
    path = folder / MANIFEST_FILE
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        check_format(path, manifest["format_version"], FORMAT_VERSION)
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{path} is missing, or is not a drcn manifest.") from None
    return manifest


def is_same_publish(ours: Mapping[str, Any], folder: Path) -> bool:
    """Whether a version came from the request that this manifest is for, and holds the same frames."""
    try:
        theirs = read_manifest(folder)
    except InputError:
        return False
    return all(theirs.get(key) == ours[key] for key in ("request", "outputs"))


def stamp_manifest(folder: Path, version: int, files: Mapping[str, str]) -> None:
    """Add what only the integrator knows: the number, and each published file's name and checksum."""
    others = {name: digest for name, digest in files.items() if name != MANIFEST_FILE}
    write_manifest(folder / MANIFEST_FILE, {**read_manifest(folder), "version": version, "files": others})
