"""Run the engine on a device that holds CPU data but is not the CPU: like a card, it refuses mixing and `.numpy()`."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from drcn_engine import engine, workers
from tests.scenes import clean, crossing, error, panning

_setup_privateuseone_for_python_backend("card")
CARD, aten = torch.device("card:0"), torch.ops.aten
COPIES = {aten.to, aten._to_copy, aten.copy_}
INDEXING = {aten.index, aten.index_put_}  # a card takes indices from the CPU


class OnCard(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        shape = {"strides": held.stride(), "storage_offset": held.storage_offset(), "dtype": held.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, held.shape, device=CARD, **shape)
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, *arguments):
        return Card().__torch_dispatch__(*arguments)

    def tolist(self):
        return self.held.tolist()


def on_processor(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return value.held if isinstance(value, OnCard) else value


class Card(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        values = tree_flatten((arguments, keywords))[0]
        tensors = [value for value in values if isinstance(value, torch.Tensor)]
        asked = [value.type for value in values if isinstance(value, torch.device)]
        has_card = any(isinstance(tensor, OnCard) for tensor in tensors)
        stray = [tensor for tensor in tensors if not isinstance(tensor, OnCard) and tensor.ndim]
        if has_card and stray and operation.overloadpacket not in COPIES:
            indices_only = operation.overloadpacket in INDEXING and all(t.dtype == torch.long for t in stray)
            assert indices_only, f"{operation} mixes devices"
        result = operation(*tree_map(on_processor, arguments), **tree_map(on_processor, keywords or {}))
        if operation._schema.is_mutable:
            return arguments[0]
        if not (asked[0] == CARD.type if asked else has_card):
            return result
        return tree_map(lambda value: OnCard(value) if isinstance(value, torch.Tensor) else value, result)


def weights_on_card(path):
    networks = LOAD(path)
    for module in networks.modules():
        for own in (module._parameters, module._buffers):
            own.update({name: OnCard(tensor.detach()) for name, tensor in own.items() if tensor is not None})
    networks.to = lambda device: networks
    return networks


def attempt(task):
    with Card(), torch.no_grad():  # a wrapper's views cannot be made in inference mode
        return task()


def new_tensor(data, dtype=None, device=None):
    """torch builds these below the reach of a dispatch mode."""
    tensor = TENSOR(data, dtype=dtype)
    return OnCard(tensor) if device == CARD else tensor


LOAD, TENSOR = engine.load_weights, torch.tensor

if __name__ == "__main__":
    size = (64, 96)
    truth = panning(13, 0.4, size=size) + np.random.default_rng(0).normal(0, 0.004, (13, *size, 3)).astype(np.float32)
    holes = crossing(13, 10, 4, 5, slice(6, 26), size)
    holes[:, 36:58, 34:62] = True
    jobs = [{"motion": "free"}, {"clean_frames": {3: truth[3]}, "quality": "draft"}, {"source": "live"}]
    expected = [clean(truth, holes, device="cpu", **job) for job in jobs]

    engine.pick_device, engine.load_weights = lambda name: CARD, weights_on_card
    workers._attempt, torch.tensor = attempt, new_tensor
    with pytest.raises(AssertionError, match="mixes devices"):
        attempt(lambda: torch.ones(2, device=CARD) + torch.ones(2))
    with pytest.raises((TypeError, RuntimeError)):
        attempt(lambda: torch.ones(2, device=CARD).numpy())
    for job, result in zip(jobs, expected, strict=True):
        assert error(clean(truth, holes, device="cpu", **job), result, holes) < 1e-3
