"""`drcn doctor`."""

import importlib
import os
import platform
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import click

from drcn_engine.cli.failure import describe

LIBRARIES = {"torch": "torch", "numpy": "numpy", "OpenImageIO": "OpenImageIO", "OpenCV": "cv2"}


@click.command()
def doctor() -> None:
    """Check the versions, device, weights, cache and hosts."""
    checks: dict[str, Callable[[], Iterable[str]]] = {
        "Versions": _versions,
        "Device": _device,
        "Weights": _weights,
        "Cache": _cache,
        "Hosts": _hosts,
    }
    failed = []
    for heading, check in checks.items():
        click.echo(heading)
        try:
            for line in check():
                click.echo(f"  {line}")
        except Exception as failure:  # a broken installation fails in any way, and the other checks still help
            click.echo(f"  PROBLEM: {describe(failure)}")
            failed.append(heading.lower())
    click.echo(f"Problems with: {', '.join(failed)}." if failed else "drcn is ready.")
    if failed:
        raise click.exceptions.Exit(1)


def _versions() -> Iterator[str]:
    import drcn_engine

    yield f"drcn {drcn_engine.__version__} in {Path(drcn_engine.__file__).parent}"
    yield f"Python {platform.python_version()} at {sys.executable}, on {platform.platform()}"
    for name, module in LIBRARIES.items():
        yield f"{name} {importlib.import_module(module).__version__}"


def _device() -> Iterator[str]:
    import torch

    from drcn_engine.device import pick_device

    device = pick_device("auto")
    yield f"--device auto picks {device}; this machine has {os.cpu_count()} CPU cores"
    for index in range(torch.cuda.device_count()):
        card = torch.cuda.get_device_properties(index)
        yield f"cuda:{index} is {card.name}, with {card.total_memory / 2**30:.0f} GB"
    if device.type == "cpu":
        built = torch.version.cuda
        yield f"torch has CUDA {built} but finds no card" if built else "this build of torch has no CUDA"
    # A card that is too new or too old for this torch is found, and fails only when it computes.
    ones = torch.ones(1, 1, 3, 3, device=device)
    torch.nn.functional.conv2d(ones, ones).item()


def _weights() -> Iterator[str]:
    from drcn_engine.files.disk import sha256_of
    from drcn_engine.network.store import load_weights
    from drcn_engine.weights import SHIPPED_WEIGHTS

    yield str(SHIPPED_WEIGHTS)
    count = sum(tensor.numel() for tensor in load_weights(SHIPPED_WEIGHTS).parameters())
    yield f"{count:,} parameters, SHA-256 {sha256_of(SHIPPED_WEIGHTS)}"


def _cache() -> Iterator[str]:
    from drcn_engine.run.outputs import check_writable
    from drcn_engine.storage.store import default_folder, limit_bytes

    folder = default_folder()
    used = sum(path.stat().st_size for path in folder.glob("*.entry"))
    yield f"{folder} holds {used / 1e9:.2f} GB, and is pruned to {limit_bytes() / 1e9:g} GB"
    check_writable(folder, "Set DRCN_CACHE to another folder")


def _hosts() -> list[str]:
    from drcn_engine.hosts import status

    return status()
