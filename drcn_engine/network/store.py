"""All the networks as one module, and their weights file."""

import hashlib
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from drcn_engine.errors import InputError
from drcn_engine.files.disk import write_whole
from drcn_engine.network.drcn import DRCN
from drcn_engine.network.judge import MotionJudge
from drcn_engine.versioning import check_format

FORMAT_VERSION = 2


class Networks(nn.Module):
    def __init__(self, seed: int = 0) -> None:
        """Untrained networks, which return the geometric estimate. The caller's random state is left alone."""
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.judge, self.drcn = MotionJudge(), DRCN()
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def digest_of(module: nn.Module) -> str:
    values = torch.cat([parameter.detach().flatten() for parameter in module.parameters()])
    return hashlib.sha256(values.cpu().numpy().tobytes()).hexdigest()[:16]


def save_weights(networks: Networks, path: Path) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in networks.state_dict().items()}
    write_whole(path, safetensors.torch.save(tensors, {"drcn_format": str(FORMAT_VERSION)}))


def _from_format_1(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """What format 2 adds starts with no effect, so the networks do just what they did."""
    renamed = {".take_layers.": ".take_candidates.", ".layer_body.": ".candidate_body.", ".traits.": ".describe."}
    for old, new in renamed.items():
        tensors = {name.replace(old, new): tensor for name, tensor in tensors.items()}
    # Three more features follow the first five.
    for name, at in (("drcn.drafting.describe.0.weight", 35), ("drcn.revision.describe.weight", 11)):
        before, after = tensors[name].tensor_split([at], 1)
        tensors[name] = torch.cat([before, torch.zeros_like(before[:, :3]), after], 1)
    return tensors


def load_weights(path: Path) -> Networks:
    """Weights are tensors and nothing else, so loading them runs no code."""
    networks, remedy = Networks(), "Give --weights a file that `drcn train` wrote, or leave it out."
    try:
        with safetensors.safe_open(path, "pt") as file:
            version = int((file.metadata() or {})["drcn_format"])
        check_format(str(path), version, FORMAT_VERSION)
        tensors = safetensors.torch.load_file(path)
        networks.load_state_dict(_from_format_1(tensors) if version == 1 else tensors)
    except (OSError, KeyError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(f"{path} is not a drcn weights file. {remedy}") from error
    if not torch.cat([tensor.flatten() for tensor in tensors.values()]).isfinite().all():
        raise InputError(f"{path} holds weights that are not finite. {remedy}")
    return networks
