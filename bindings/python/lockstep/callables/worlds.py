"""Runs a PyTorch function in f64, and samples how far rounding can move its results.

This is Monte Carlo arithmetic (Parker, 1997). The function runs once, in its own types. Beside each
tensor's storage we keep several f64 copies, the worlds, and repeat every op in each. World 0 is the
reference. In the others an op's operands and results are disturbed by about as much as a kernel
would round them, so the worlds' spread follows cancellation through the whole function, gradients
included. It is an estimate, and no proof.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

DISTURBED_WORLDS = 12
# Rounding is off by 0.42 of its worst case, as a root mean square; a world is disturbed by more.
ROUNDING_NOISE = 0.6
# Of the worlds' spread. That is 8.6 real ones, which Student's t passes twice in a million.
SPREADS = 6
# Fast division, exp and rsqrt are off by up to 2 units in the last place, which is 4 roundings.
FAST_MATH_ROUNDINGS = 4
# A kernel may cancel where the spec does not, as in 2 * sigmoid(2 * x) - 1 for tanh. So any element
# may be off by this many f32 roundings of a typical one.
TYPICAL_ROUNDINGS = 16
TF32_CUT = 2.0**-10
# A value this many spreads from a step, such as round's at 0.5, may fall on either side of it.
SPREADS_TO_A_STEP = 2

_PRODUCTS = frozenset(
    {"mm", "bmm", "addmm", "baddbmm", "addbmm", "convolution", "convolution_backward"}
)
# These only move or pick values, so they round only where they change the type.
_MOVES = frozenset(
    {"_to_copy", "copy", "clone", "cat", "stack", "where", "masked_fill", "fill", "zero", "flip"}
    | {"index", "index_select", "gather", "embedding", "repeat", "roll", "constant_pad_nd"}
    | {"tril", "triu", "slice_backward", "select_backward", "sort", "topk", "threshold_backward"}
    | {"max", "min", "amax", "amin", "maximum", "minimum", "clamp", "clamp_min", "clamp_max"}
    | {"relu", "neg", "abs", "sign", "floor", "ceil", "round", "trunc"}
    | {"zeros", "ones", "full", "zeros_like", "ones_like", "full_like", "scalar_tensor"}
)
_STEPS = frozenset({"floor", "ceil", "round", "trunc"})
# The formulas of these have 1 + tanh, 1 - tanh² or 1 - sigmoid inside, which cancel until they
# saturate. Each entry gives the factor by which that term's rounding reaches the result.
_CANCELLING: dict[str, Callable[..., torch.Tensor]] = {
    "gelu": lambda x, *_: x.clamp(-6, 6),
    "gelu_backward": lambda gradient, x, *_: gradient * (1 + x.clamp(-6, 6).square()),
    "silu_backward": lambda gradient, x: gradient * x.clamp(0, 17),
}


class Unsampled(Exception):
    """The function does something that the worlds cannot follow."""


def _name_of(op: Any) -> str:
    return str(op.overloadpacket.__name__.removesuffix("_"))


def only_moves(op: Any) -> bool:
    return op.is_view or torch.Tag.view_copy in op.tags or _name_of(op) in _MOVES


def leaves_ties_open(op: Any, kwargs: Any) -> bool:
    """Whether PyTorch promises no order for the indices of equal values."""
    aten = torch.ops.aten
    is_sort = op in (aten.sort.default, aten.sort.stable)
    return op is aten.topk.default or (is_sort and not kwargs.get("stable"))


def rounding(dtype: torch.dtype) -> float:
    """The largest relative error of one rounding."""
    return torch.finfo(dtype).eps / 2


def is_quantized(dtype: torch.dtype) -> bool:
    """An 8-bit float. Rounding to it is part of what a spec means, as it is for an integer."""
    return dtype.is_floating_point and dtype.itemsize == 1


def typical(sizes: torch.Tensor) -> float:
    """The mean, without huge elements such as a mask's, which would excuse any other error."""
    positive = sizes[sizes > 0]
    if not positive.numel():
        return 0
    first_percentile = float(positive.kthvalue(1 + positive.numel() // 100).values)
    # The mean of normal values is 64 first percentiles. Masks begin at -10,000.
    huge = 1000 * max(1, 64 * first_percentile)
    return float(sizes[sizes <= huge].mean())


def _accumulator(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype == torch.float64 else torch.float32


def _storage_key(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _terms(op: Any, operands: list[torch.Tensor], results: list[torch.Tensor]) -> int:
    """About how many terms the op may sum for one element."""
    if torch.Tag.pointwise in op.tags or not operands:
        return 1
    longest = max(max(operand.shape, default=1) for operand in operands)
    most = max(operand.numel() for operand in operands)
    return max(longest, most // max(1, min(result.numel() for result in results)), 1)


def _has_steps(name: str, results: list[torch.Tensor]) -> bool:
    if name != "_to_copy":
        return name in _STEPS
    return is_quantized(results[0].dtype) or not results[0].is_floating_point()


def _straddling(worlds: list[torch.Tensor]) -> list[torch.Tensor]:
    """Puts two worlds on either side of the reference. By chance alone, all would fall on one side
    of a tie in one element of 4,096, which would then count as certain."""
    reference, *others = worlds
    spread = (torch.stack(others) - reference).square().mean(0).sqrt().nan_to_num(0.0, 0.0)
    reach = SPREADS_TO_A_STEP * spread
    return [reference, reference - reach, reference + reach, *others[2:]]


class Worlds(TorchDispatchMode):
    """`narrowest` is the float type to which a kernel may round the operands of a product."""

    def __init__(self, narrowest: torch.dtype, allow_tf32: bool, seed: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.narrowest, self.allow_tf32 = narrowest, allow_tf32
        self.generator = torch.Generator().manual_seed(seed)
        self.has_made_nan = False
        # Each entry keeps its storage alive, so that no key comes back.
        self.copies: dict[tuple[int, torch.dtype], tuple[Any, list[torch.Tensor]]] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would take seconds to import

    def of(self, tensor: torch.Tensor) -> list[torch.Tensor]:
        """The tensor in each world."""
        if tensor.is_complex() or tensor.layout != torch.strided:
            raise Unsampled("it uses complex or sparse tensors")
        storage, key = tensor.untyped_storage(), (_storage_key(tensor), tensor.dtype)
        count = storage.nbytes() // tensor.element_size()
        if key not in self.copies or self.copies[key][1][0].numel() != count:
            whole = tensor.detach().as_strided((count,), (1,), 0)
            wide = torch.float64 if tensor.is_floating_point() else tensor.dtype
            worlds = [whole.to(wide, copy=True) for _ in range(1 + DISTURBED_WORLDS)]
            self.copies[key] = storage, worlds
        layout = tensor.shape, tensor.stride(), tensor.storage_offset()
        return [world.as_strided(*layout) for world in self.copies[key][1]]

    def _disturb(self, values: torch.Tensor, size: float) -> torch.Tensor:
        noise = torch.empty(values.shape, dtype=torch.float32).normal_(generator=self.generator)
        return values * (1 + size * noise.double().to(values.device))

    def _round(self, values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        """As noise: on the type's grid, the worlds would often fall together."""
        rounded = values.to(dtype).double()
        if is_quantized(dtype):
            return rounded
        size = values.abs().clamp(min=torch.finfo(dtype).tiny)  # subnormals are evenly spaced
        noisy = values + (self._disturb(size, ROUNDING_NOISE * rounding(dtype)) - size)
        return torch.where((rounded == values) | rounded.isinf(), rounded, noisy)

    def _operand(self, values: Any, dtype: torch.dtype, name: str, terms: int) -> Any:
        if name in _PRODUCTS and dtype == torch.float32:
            if self.narrowest.itemsize < dtype.itemsize:
                values = self._round(values, self.narrowest)
            elif self.allow_tf32:
                values = self._disturb(values, TF32_CUT)
        elif "backward" in name and name not in _PRODUCTS and terms > 1:
            # These are several steps in one op, and a kernel may round between them.
            values = self._disturb(values, ROUNDING_NOISE * rounding(dtype))
        # A sum's partial sums grow as the root of its length, and each is rounded.
        return self._disturb(values, rounding(_accumulator(dtype)) * math.sqrt(terms))

    def _result(self, values: Any, dtype: torch.dtype, name: str, terms: int) -> Any:
        if name not in _MOVES:
            size = rounding(_accumulator(dtype)) * max(FAST_MATH_ROUNDINGS, math.sqrt(terms) / 2)
            if name in _PRODUCTS and dtype == torch.float32 and self.allow_tf32:
                size += TF32_CUT / 2  # cutting is biased, so it does not average out
            values = self._disturb(values, size)
        return self._round(values, dtype)

    def _ranked(
        self, world: int, values: torch.Tensor, given: dict[str, Any]
    ) -> list[torch.Tensor]:
        """sort or topk, with this world's own order for ties: forwards, backwards or at random."""
        dim, is_topk = given.get("dim", -1), "k" in given
        order = torch.randperm(values.size(dim), generator=self.generator)
        if world <= 2:
            order = order.sort(descending=world == 2).values
        order = order.to(values.device)
        descends = given.get("largest" if is_topk else "descending", is_topk)
        ranked, places = values.index_select(dim, order).sort(
            dim=dim, descending=descends, stable=True
        )
        count = given.get("k", values.size(dim))
        return [each.narrow(dim, 0, count) for each in (ranked, order[places])]

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, _name_of(op)
        if torch.Tag.nondeterministic_seeded in op.tags:
            raise Unsampled(f"it draws random numbers, in {op}")
        if op.is_view or torch.Tag.inplace_view in op.tags or "empty" in name:
            return op(*args, **kwargs)
        operands = _tensors((args, kwargs))
        worlds = {id(operand): self.of(operand) for operand in operands}
        given = dict(zip((each.name for each in op._schema.arguments), args, strict=False)) | kwargs
        written = _tensors([given.get(each.name) for each in op._schema.arguments if each.is_write])

        returned = op(*args, **kwargs)
        results = _tensors(returned)
        read = set(map(_storage_key, operands))
        if not written and all(_storage_key(result) in read for result in results):
            return returned  # a number, or a view that is not declared as one
        terms = _terms(op, operands, results or written)
        rounds = name not in _MOVES and any(result.is_floating_point() for result in results)
        floats = [operand for operand in operands if operand.is_floating_point()]
        self.has_made_nan |= rounds and any(bool(result.isnan().any()) for result in results)
        if floats and not written and _has_steps(name, results):
            worlds[id(floats[0])] = _straddling(worlds[id(floats[0])])

        def in_world(world: int, leaf: Any) -> Any:
            if isinstance(leaf, torch.dtype) and leaf.is_floating_point:
                return torch.float64
            if not isinstance(leaf, torch.Tensor):
                return leaf
            values, is_written = worlds[id(leaf)][world], any(leaf is each for each in written)
            if world and rounds and leaf.is_floating_point() and not is_written:
                return self._operand(values, leaf.dtype, name, terms)
            return values

        for world in range(1 + DISTURBED_WORLDS):
            leaves, structure = pytree.tree_flatten((args, kwargs))
            moved = pytree.tree_unflatten([in_world(world, leaf) for leaf in leaves], structure)
            try:
                computed = _tensors(op(*moved[0], **moved[1]))
            except (RuntimeError, IndexError) as cause:
                raise Unsampled(f"{op} does not run in f64: {cause}") from cause
            if world and leaves_ties_open(op, kwargs) and results[0].dim():
                computed = self._ranked(world, moved[0][0], given)
            for result, values in zip(results, computed, strict=True):
                if values.shape != result.shape:
                    raise Unsampled(f"the shape of {op}'s result depends on rounding")
                if world and name in _CANCELLING:
                    factor = _CANCELLING[name](*moved[0])
                    size = rounding(_accumulator(result.dtype))
                    values = values + (self._disturb(factor, size) - factor)
                is_cast = any(each.dtype != result.dtype for each in floats)
                if world and result.is_floating_point() and (rounds or is_cast):
                    values = self._result(values.double(), result.dtype, name, terms)
                elif is_quantized(result.dtype):
                    values = self._round(values, result.dtype)
                self.of(result)[world].copy_(values)
        return returned

    def estimate(self, tensor: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The tensor's reference values, and how far each may be off. Call it outside the mode."""
        reference, *others = (world.clone() for world in self.of(tensor))
        if not tensor.is_floating_point():
            is_settled = (torch.stack(others) == reference).all(0)
            return reference, torch.where(is_settled, 0.0, math.inf).double()

        def distance(values: torch.Tensor) -> torch.Tensor:
            return torch.where(values == reference, 0.0, values - reference).abs()

        spread = torch.stack([distance(other) for other in others]).square().mean(0).sqrt()
        size = reference.abs().nan_to_num(0.0, 0.0)
        bound = SPREADS * spread
        if not is_quantized(tensor.dtype):
            bound += rounding(tensor.dtype) * size
        bound += TYPICAL_ROUNDINGS * rounding(_accumulator(tensor.dtype)) * typical(size)
        # A GPU may flush f32's subnormals. Those of narrower types are only coarse.
        kind = torch.finfo(tensor.dtype)
        bound += max(torch.finfo(_accumulator(tensor.dtype)).tiny, kind.tiny * kind.eps)
        # PyTorch's own error is one more sample, of a real implementation.
        bound = torch.maximum(bound, 2 * distance(tensor.detach().double()))
        return reference, bound.nan_to_num(math.inf, math.inf)
