"""The rez package. Build it from this folder with `rez build --install`."""

# ruff: noqa: F821 (rez defines `env` while it runs `commands`)

name = "drcn"
version = "0.3.0"
description = "Clean plates for visual effects"
tools = ["drcn"]
relocatable = False  # a virtual environment holds its own path
build_command = "python {root}/rez_build.py"


def commands():
    # The engine keeps its own interpreter, so it adds nothing to PYTHONPATH and suits any Nuke's Python.
    env.PATH.prepend("{root}/bin")
    env.NUKE_PATH.prepend("{root}/nuke")
