"""Clean a tiny shot, from a cold cache and a warm one, on the lowest versions that pyproject.toml declares.

They are installed in a temporary folder that goes in front of this environment, whose torch is kept.
"""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).resolve().parent.parent
PIP = [sys.executable, "-m", "pip"]
WHEELS = "--only-binary=:all:"
RUNS = (
    "demo shot --width 160 --length 6",
    "inpaint --job shot/job.yaml --cache cache -o cold --save-job cold.yaml",
    "inpaint --job shot/job.yaml --cache cache -o warm",
    "publish --job cold.yaml --root published",
)


def lowest(requirement: Requirement) -> str:
    """A pin of the first release that meets the requirement and has a wheel for this Python."""
    if not any(clause.operator in (">=", "==", "~=") for clause in requirement.specifier):
        sys.exit(f"pyproject.toml gives {requirement.name} no lower bound.")
    listing = subprocess.run([*PIP, "index", "versions", WHEELS, requirement.name], capture_output=True, text=True)
    releases = re.search(r"^Available versions: (.+)", listing.stdout, re.MULTILINE)
    if not releases:
        sys.exit(f"pip lists no releases of {requirement.name}:\n{listing.stderr}")
    return f"{requirement.name}=={min(requirement.specifier.filter(releases[1].split(', ')), key=Version)}"


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def main() -> None:
    declared = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"])
    pins = [lowest(one) for one in declared if one.name != "torch" and (not one.marker or one.marker.evaluate())]
    print("Lowest versions:", *pins, flush=True)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        subprocess.run(
            [*PIP, "install", "-q", "--no-compile", "--no-warn-conflicts", WHEELS, "--target", work / "site", *pins],
            check=True,
        )
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(work / "site"), str(ROOT)]),
            "DRCN_CACHE": str(work / "demo-cache"),
        }
        for arguments in RUNS:
            command = [sys.executable, "-m", "drcn_engine", *arguments.split()]
            subprocess.run(command, cwd=work, env=environment, check=True)
        if not contents(work / "cold") or contents(work / "cold") != contents(work / "warm"):
            sys.exit("On the lowest versions, a warm cache gives other frames than a cold one.")
        print("The lowest versions clean and publish a shot, and a warm cache gives the same frames.")


if __name__ == "__main__":
    main()
