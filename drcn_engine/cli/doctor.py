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

    from drcn_engine.device import cuda_remedy, passed_over, pick_device

    device = pick_device("auto")
    yield f"--device auto picks {device}; this machine has {os.cpu_count()} CPU cores"
    yield from passed_over()
    if not torch.cuda.device_count() and sys.platform != "darwin":
        yield cuda_remedy()
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        yield f"{device} is {card.name}, with {card.total_memory / 2**30:.0f} GB"
    _clean_tiny_shot(str(device))
    yield f"a tiny shot was cleaned on {device}"


def _clean_tiny_shot(device: str) -> None:
    import cv2
    import numpy as np

    from drcn_engine import DrcnError, inpaint_arrays

    wall = cv2.GaussianBlur(np.random.default_rng(0).random((48, 72, 3), np.float32), (0, 0), 1.5)
    truth, matte = np.stack([wall[:, t : t + 64] for t in range(4)]), np.zeros((4, 48, 64), bool)
    for t, frame in enumerate(matte):
        frame[16:32, 4 + 14 * t : 16 + 14 * t] = True
    result = inpaint_arrays(
        np.where(matte[..., None], 9, truth), matte, device=device, motion="free", encoding="linear"
    )
    if not np.abs(result - truth)[matte].mean() < wall.std() / 2:
        raise DrcnError(f"{device} gives a wrong picture. Use --device cpu, or another build of torch.")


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
