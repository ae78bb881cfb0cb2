"""The inputs on which a callable is held against a PyTorch function."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import torch

Layout = Literal["dense", "strided", "broadcast"]


class Trial(NamedTuple):
    name: str
    # From standard normal values, and from those of `like`.
    values: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    gradient: Layout  # of the gradients that come in


# exp overflows in f32 above 89, and is 0 below -104. A norm's epsilon matters below 0.003.
TRIALS = (
    Trial("normal values", lambda normal, given: normal, "dense"),
    Trial("the values of `like`", lambda normal, given: given, "dense"),
    Trial("normal values again", lambda normal, given: normal, "strided"),
    Trial("positive values", lambda normal, given: normal.abs() + 2**-4, "broadcast"),
    Trial("large values", lambda normal, given: normal * 2**6, "dense"),
    Trial("small values", lambda normal, given: normal * 2**-10, "dense"),
    Trial("large negative values", lambda normal, given: -(normal.abs() + 2) * 2**6, "dense"),
)


def trials_within(low: float, high: float) -> tuple[Trial, ...]:
    def uniform(normal: torch.Tensor, given: torch.Tensor) -> torch.Tensor:
        fraction: torch.Tensor = torch.special.ndtr(normal)
        return low + (high - low) * fraction

    layouts: tuple[Layout, ...] = ("dense", "strided", "broadcast")
    return tuple(Trial(f"values from {low} to {high}", uniform, layout) for layout in layouts)


def is_worth_trying(given: torch.Tensor) -> bool:
    """False for what torch.empty leaves behind."""
    largest_f16 = 65504
    return not given.is_floating_point() or bool((given.double().abs() <= largest_f16).all())


def whole_storage(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())


def laid_out(values: torch.Tensor, strides: tuple[int, ...], offset: int = 0) -> torch.Tensor:
    """A new tensor with these strides. The gaps between its elements hold NaNs."""
    last = sum((size - 1) * step for size, step in zip(values.shape, strides, strict=True))
    count = offset + last + 1 if values.numel() else offset
    room = torch.zeros(count, dtype=values.dtype)
    whole_storage(room).fill_(0xFF)
    # Elements may share a place, and then the last one's value stays.
    places = torch.arange(count).as_strided(values.shape, strides, offset).flatten()
    width = values.element_size()
    as_bytes = values.flatten().contiguous().clone(memory_format=torch.contiguous_format)
    rows = whole_storage(room).view(-1, width).numpy()
    rows[places.numpy()] = whole_storage(as_bytes).view(-1, width).numpy()
    return room.as_strided(values.shape, strides, offset).detach()


def draw(like: torch.Tensor, trial: Trial, generator: torch.Generator) -> torch.Tensor:
    """Integers may be indices or lengths, so they keep their values."""
    values = like.detach().cpu()
    if like.is_floating_point():
        normal = torch.randn(like.shape, dtype=torch.float64, generator=generator)
        values = trial.values(normal, values.double()).to(like.dtype)
    # Triton compiles another kernel for an address that is no multiple of 16.
    offset = int(like.storage_offset()) % max(1, 16 // like.element_size())
    return laid_out(values, like.stride(), offset).requires_grad_(like.requires_grad)


def draw_gradient(result: torch.Tensor, layout: Layout, generator: torch.Generator) -> torch.Tensor:
    values = torch.randn(result.shape, generator=generator).to(result.dtype)
    spacing = {"dense": 1, "strided": 2, "broadcast": 0}[layout]
    return laid_out(values, tuple(spacing * step for step in values.stride()))
