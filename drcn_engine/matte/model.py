"""SAM 2.1, one step at a time: see a picture, recall the object in it, guess its shape, and remember that.

The session that `transformers` offers keeps every frame, and only the guess that it ranks first, so these steps call
the model's parts themselves. Pictures are square, whatever they had to be stretched by.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import interpolate

from drcn_engine.matte.shapes import Logits

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PADDING, OUTSIDE, INSIDE, TOP_LEFT, BOTTOM_RIGHT = range(-1, 4)  # the labels of SAM's points
COMPARED = 2  # recent frames that are compared cell by cell, at a cost; the others give only their pointers
CELL = 4  # pixels of the picture to a side of a logit


class Prompt(NamedTuple):
    x: float  # from 0 to 1 across the picture
    y: float
    label: int


@dataclass(frozen=True)
class Features:
    """Of one picture."""

    fine: list[Tensor]  # (1, C, size / 4, size / 4) and half that
    coarse: Tensor  # (1, 256, size / 16, size / 16)
    position: Tensor  # as `coarse`


@dataclass(frozen=True)
class Guess:
    logits: Logits
    quality: float  # the overlap with the true shape that the model expects, from 0 to 1
    presence: float  # a logit, below 0 where the object is hidden
    token: Tensor  # (256,)


@dataclass(frozen=True)
class Memory:
    """How the object looked on one frame."""

    tokens: Tensor  # (N, 1, 64), one for each coarse cell
    position: Tensor  # as `tokens`
    pointer: Tensor  # (256,): which object it is


def _tokens(grid: Tensor) -> Tensor:
    """(1, C, H, W) as (H * W, 1, C)."""
    return grid.flatten(2).permute(2, 0, 1)


class Model:
    def __init__(self, network: Any) -> None:
        """`network` is a Sam2VideoModel whose config gives the size of its pictures."""
        self.network, self.device = network.requires_grad_(False), network.device
        self.size: int = network.config.image_size
        self._mean, self._std = (self._tensor(levels) * 255 for levels in (IMAGENET_MEAN, IMAGENET_STD))
        self._grid_position = network.get_image_wide_positional_embeddings()

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self.device).float()

    def see(self, picture: NDArray[np.uint8]) -> Features:
        """`picture` is (size, size, 3) display RGB."""
        pixels = ((self._tensor(picture) - self._mean) / self._std).permute(2, 0, 1)[None]
        seen, decoder = self.network.vision_encoder(pixels), self.network.mask_decoder
        quarter, eighth, coarse = seen.fpn_hidden_states
        return Features([decoder.conv_s0(quarter), decoder.conv_s1(eighth)], coarse, seen.fpn_position_encoding[-1])

    def recall(self, features: Features, hinted: Sequence[Memory], recent: Sequence[Memory]) -> list[Guess]:
        """The likeliest shapes of a remembered object, best first. `recent` starts with the latest frame."""
        network = self.network
        ages = network.memory_temporal_positional_encoding  # by frames back, and last for a hinted frame
        compared = [(memory, ages[-1]) for memory in hinted] + list(zip(recent[:COMPARED], ages, strict=False))
        pointers = torch.stack([memory.pointer for memory in (*recent, *hinted)])
        pieces = pointers.view(-1, 1, network.mem_dim)
        piece_ages = self._pointer_ages(len(pointers)).repeat_interleave(len(pieces) // len(pointers), dim=0)
        tokens = torch.cat([*(memory.tokens for memory, _ in compared), pieces])
        positions = torch.cat([*(memory.position + age for memory, age in compared), piece_ages])
        marked: Tensor = network.memory_attention(
            _tokens(features.coarse), tokens, _tokens(features.position), positions, len(pieces)
        )
        return self._decode(features, marked.flatten(end_dim=-2).T.reshape(features.coarse.shape))

    def _pointer_ages(self, count: int) -> Tensor:
        """(count, 1, 64) for 1, 2, ... frames back."""
        from transformers.models.sam2_video.modeling_sam2_video import get_1d_sine_pe

        network = self.network
        ages = torch.arange(1, count + 1, device=self.device) / (network.config.max_object_pointers_in_encoder - 1)
        encoded: Tensor = network.temporal_positional_encoding_projection_layer(
            get_1d_sine_pe(ages, network.hidden_dim)
        )
        return encoded[:, None]

    def prompt(self, features: Features, prompts: Sequence[Prompt], earlier: Logits | None = None) -> list[Guess]:
        """The likeliest shapes, best first: three for a lone point, and otherwise one."""
        return self._decode(
            features, features.coarse + self.network.no_memory_embedding.view(-1, 1, 1), prompts, earlier
        )

    def _decode(
        self, features: Features, coarse: Tensor, prompts: Sequence[Prompt] = (), earlier: Logits | None = None
    ) -> list[Guess]:
        given = self._tensor(prompts or [Prompt(0, 0, PADDING)])[None, None]
        points, labels = given[..., :2] * self.size - 0.5, given[..., 2].long()
        mask = None if earlier is None else self._tensor(earlier).clamp(-32, 32)[None, None]
        sparse, dense = self.network.prompt_encoder(points, labels, None, mask)
        logits, qualities, tokens, presence = self.network.mask_decoder(
            coarse, self._grid_position, sparse, dense, len(prompts) < 2, features.fine
        )
        found = zip(logits[0, 0].cpu().numpy(), qualities[0, 0].tolist(), tokens[0, 0], strict=True)
        guesses = [Guess(shape, quality, presence.item(), token) for shape, quality, token in found]
        return sorted(guesses, key=lambda guess: -guess.quality)

    def remember(self, features: Features, guess: Guess, *, hinted: bool = False) -> Memory:
        """Of a frame on which the object shows."""
        logits = interpolate(self._tensor(guess.logits)[None, None], scale_factor=CELL, mode="bilinear")
        cover, config = (logits > 0).float() if hinted else logits.sigmoid(), self.network.config
        tokens, position = self.network.memory_encoder(
            features.coarse, cover * config.sigmoid_scale_for_mem_enc + config.sigmoid_bias_for_mem_enc
        )
        return Memory(_tokens(tokens), _tokens(position), self.network.object_pointer_proj(guess.token))
