"""A plan as an Open Job Description template."""

from pathlib import Path
from typing import Any

import yaml

from drcn_engine.farm.plan import Plan, PlannedShot, Step, frame_list
from drcn_engine.files.disk import write_whole

TEMPLATE_FILE = "template.yaml"

_HOSTS = {
    "cuda": {"amounts": [{"name": "amount.worker.gpu", "min": 1}]},
    "mps": {"attributes": [{"name": "attr.worker.os.family", "anyOf": ["macos"]}]},
}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def write_template(plan: Plan, folder: Path, executable: str) -> Path:
    # Users' paths stay out of the arguments, where {{ would be read as an expression.
    template = {
        "specificationVersion": "jobtemplate-2023-09",
        "extensions": ["TASK_CHUNKING"],
        "name": plan.name,
        "parameterDefinitions": [
            {
                "name": "Folder",
                "description": "The job folder, which holds this template.",
                "type": "PATH",
                "objectType": "DIRECTORY",
                "dataFlow": "INOUT",
                "default": ".",
            },
            {
                "name": "Drcn",
                "description": "The drcn command on the workers.",
                "type": "STRING",
                "default": executable,
            },
        ],
        "steps": [_step(plan, shot, step) for shot in plan.shots for step in plan.steps],
    }
    path = folder / TEMPLATE_FILE
    write_whole(path, yaml.dump(template, Dumper=_Dumper, sort_keys=False))
    return path


def _step(plan: Plan, shot: PlannedShot, step: Step) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": f"{shot.name}-{step}"}
    if index := plan.steps.index(step):
        fields["dependencies"] = [{"dependsOn": f"{shot.name}-{plan.steps[index - 1]}"}]
    if step != "publish" and shot.device in _HOSTS:
        fields["hostRequirements"] = _HOSTS[shot.device]
    if step == "render":
        chunks = {"defaultTaskCount": plan.chunk, "rangeConstraint": "CONTIGUOUS"}
        frames = {"name": "Frames", "type": "CHUNK[INT]", "range": frame_list(shot.frames), "chunks": chunks}
        fields["parameterSpace"] = {"taskParameterDefinitions": [frames]}
    arguments = plan.task_arguments(shot, step, "{{Param.Folder}}", "{{Task.Param.Frames}}")
    action = {
        "command": "{{Param.Drcn}}",
        "args": [*arguments, "--for", "openjd", "--path-rules", "{{Session.PathMappingRulesFile}}"],
        "cancelation": {"mode": "NOTIFY_THEN_TERMINATE"},  # time to record that it was stopped
    }
    return {**fields, "script": {"actions": {"onRun": action}}}
