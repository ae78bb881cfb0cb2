"""The inputs on which a callable is held against a PyTorch function."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import torch

Layout = Literal["dense", "strided", "broadcast"]


class Trial(NamedTuple):
    name: str
    # From standard normal values, and from those of `like`.
    values: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    gradient: Layout  # of the gradients that come in
    negates_first: bool = False  # of the tensors of floats
    is_degenerate: bool = False  # so it is left out if it leads the spec to a NaN, as 0 / 0 does


def _with_rows_of_zeros(normal: torch.Tensor, given: torch.Tensor) -> torch.Tensor:
    """As padding has them. A vector is more often a weight or a scale, so it stays."""
    if normal.dim() < 2 or not normal.numel():
        return normal
    rows = normal.flatten(0, -2).clone()
    rows[::2] = 0
    return rows.view(normal.shape)


# exp overflows in f32 above 89, and is 0 below -104. A norm's epsilon matters below 0.003.
TRIALS = (
    Trial("normal values", lambda normal, given: normal, "dense"),
    Trial("the values of `like`", lambda normal, given: given, "dense"),
    Trial("normal values again", lambda normal, given: normal, "strided"),
    Trial("positive values", lambda normal, given: normal.abs() + 2**-4, "broadcast"),
    Trial("large values", lambda normal, given: normal * 2**6, "dense"),
    Trial("small values", lambda normal, given: normal * 2**-10, "dense"),
    Trial("large negative values", lambda normal, given: -(normal.abs() + 2) * 2**6, "dense"),
    # Every score of an attention then lies below a mask of -10,000, and above one of -1,000,000.
    Trial("opposite signs", lambda normal, given: (normal.abs() + 2) * 2**5, "dense", True),
)
GIVEN, OPPOSED = TRIALS[1], TRIALS[-1]
# A variance that is taken as E[x²] - E[x]² loses 18 of its bits here.
FAR_FROM_ZERO = Trial("values far from zero", lambda normal, given: normal + 2**9, "dense")
ZERO_ROWS = Trial("rows of zeros", _with_rows_of_zeros, "dense", is_degenerate=True)
TIES = Trial(
    "small integers", lambda normal, given: (2 * normal).round(), "dense", is_degenerate=True
)
TRIALS_AT_EDGES = (FAR_FROM_ZERO, ZERO_ROWS, TIES)

WHERE_NANS_LIE = "A NaN is also what torch.empty holds here, and the gaps of a strided tensor"
# No model watches a GPU's accesses, so a tensor there has so many bytes of NaN on either side.
_GUARD_BYTES = 4096


def trials_within(low: float, high: float) -> tuple[Trial, ...]:
    def uniform(normal: torch.Tensor, given: torch.Tensor) -> torch.Tensor:
        fraction: torch.Tensor = torch.special.ndtr(normal)
        return low + (high - low) * fraction

    layouts: tuple[Layout, ...] = ("dense", "strided", "broadcast")
    return tuple(Trial(f"values from {low} to {high}", uniform, layout) for layout in layouts)


def is_worth_trying(given: torch.Tensor) -> bool:
    """False for what torch.empty leaves behind: NaNs, or huge values that make no mask."""
    if not given.is_floating_point():
        return True
    largest_f16 = 65504
    values = given.detach().double()
    if (values.abs() <= largest_f16).all():
        return True
    # A mask has infinities, or one huge negative value. Half of an old pointer is a subnormal.
    huge = torch.unique(values[values.isfinite() & (values.abs() > largest_f16)])
    has_subnormals = ((values != 0) & (values.abs() < torch.finfo(torch.float32).tiny)).any()
    return len(huge) <= 1 and not (values.isnan().any() or (huge > 0).any() or has_subnormals)


def whole_storage(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


def extent(shape: Sequence[int], strides: Sequence[int]) -> int:
    """From the first element to the last, in elements."""
    last = sum((size - 1) * step for size, step in zip(shape, strides, strict=True))
    return 0 if 0 in shape else last + 1


def distinct(values: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """Just one element along each dimension that `like` broadcasts."""
    return values[tuple(slice(None) if step else slice(1) for step in like.stride())]


def fill(tensor: torch.Tensor, values: torch.Tensor) -> None:
    """Elements may share a place, and then one of their values stays."""
    distinct(tensor, tensor).copy_(distinct(values, tensor))


def _laid_out(
    values: torch.Tensor, like: torch.Tensor, strides: Sequence[int], offset: int
) -> torch.Tensor:
    """On the device of `like`. The gaps between its elements hold NaNs."""
    guard = _GUARD_BYTES // like.element_size() if like.device.type == "cuda" else 0
    count = guard + offset + extent(like.shape, strides) + guard
    room = torch.zeros(count, dtype=like.dtype, device=like.device if guard else "cpu")
    whole_storage(room).fill_(0xFF)
    tensor = room.as_strided(like.shape, strides, guard + offset)
    fill(tensor, values)
    return tensor.detach()


def laid_out_like(like: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    # Triton compiles another kernel for an address that is no multiple of 16.
    offset = int(like.storage_offset()) % max(1, 16 // like.element_size())
    return _laid_out(values, like, like.stride(), offset).requires_grad_(like.requires_grad)


def can_hold(like: torch.Tensor, values: torch.Tensor) -> bool:
    """False if its elements overlap as a sliding window's do."""
    held = distinct(laid_out_like(like, values).detach(), like).cpu().contiguous()
    return torch.equal(whole_storage(held.clone()), whole_storage(values.clone()))


def draw(like: torch.Tensor, trial: Trial, generator: torch.Generator) -> torch.Tensor:
    """Dense values on the CPU for its distinct elements. Integers may be indices or lengths, so
    they stay as they are."""
    values = distinct(like.detach(), like).cpu()
    if like.is_floating_point():
        normal = torch.randn(values.shape, dtype=torch.float64, generator=generator)
        values = trial.values(normal, values.double()).to(like.dtype)
    return values.clone(memory_format=torch.contiguous_format)


def laid_out_gradient(values: torch.Tensor, result: torch.Tensor, layout: Layout) -> torch.Tensor:
    spacing = {"dense": 1, "strided": 2, "broadcast": 0}[layout]
    dense = torch.empty(result.shape, device="meta").stride()
    return _laid_out(values, result, [spacing * step for step in dense], 0)


def draw_gradient(result: torch.Tensor, layout: Layout, generator: torch.Generator) -> torch.Tensor:
    values = torch.randn(result.shape, generator=generator).to(result.dtype)
    return laid_out_gradient(values, result, layout)
