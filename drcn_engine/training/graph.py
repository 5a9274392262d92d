"""Replaying a training step as a CUDA graph: the networks are so small that launching kernels is most of a step."""

from collections.abc import Callable

import torch
from torch import Tensor

from drcn_engine.training.pool import Batch

WARM_UP = 3  # plain steps, which make the optimiser's state and every cached constant


class Replayed:
    """`step` must never wait for the device or copy from the host, and its batches must keep their shapes."""

    def __init__(self, step: Callable[[Batch], Tensor], device: torch.device) -> None:
        self._step, self._device, self._calls, self._stream = step, device, 0, torch.cuda.Stream(device)

    def __call__(self, batch: Batch) -> Tensor:
        self._calls += 1
        with torch.cuda.device(self._device):
            if self._calls <= WARM_UP:
                torch.cuda.synchronize()
                with torch.cuda.stream(self._stream):
                    result = self._step(batch)
                torch.cuda.synchronize()
                return result
            if self._calls == WARM_UP + 1:
                self._graph, self._inputs = torch.cuda.CUDAGraph(), {k: v.clone() for k, v in batch.items()}
                with torch.cuda.graph(self._graph, stream=self._stream):
                    self._result = self._step(self._inputs)
            for name, field in batch.items():
                self._inputs[name].copy_(field)
            self._graph.replay()
            return self._result
