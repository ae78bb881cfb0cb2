"""scaled_dot_product_attention in a spec, written out with the roundings of a fused kernel.

PyTorch's own is one opaque op, or works in f32 throughout, which no kernel on tensor cores does.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from lockstep import cuda_autocast


class _WeightedSum(torch.autograd.Function):
    """softmax(scores) @ v. The backward pass takes each row's mean gradient from the rounded
    result, as FlashAttention does, since a kernel has no weights left to take it from."""

    @staticmethod
    def forward(ctx: Any, scores: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        weights = torch.ops.aten._safe_softmax(scores, -1)
        out: torch.Tensor = (weights @ v.to(scores.dtype)).to(v.dtype)
        ctx.save_for_backward(weights, v, out)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        weights, v, out = ctx.saved_tensors
        gradient = gradient.to(weights.dtype)
        mean = (gradient * out.to(weights.dtype)).sum(-1, keepdim=True)
        of_scores = weights * (gradient @ v.to(weights.dtype).mT - mean)
        return of_scores, (weights.mT @ gradient).sum_to_size(v.shape).to(v.dtype)


class _RecomputedSum(_WeightedSum):
    """FlashAttention's backward pass also makes the weights anew, from each row's log-sum. Derived
    bounds cover that. Samples miss it where a softmax is saturated, and so has no spread."""

    @staticmethod
    def forward(ctx: Any, scores: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        out = _WeightedSum.forward(ctx, scores, v)
        log_sum = scores.logsumexp(-1, keepdim=True).nan_to_num(neginf=0)
        ctx.save_for_backward((scores - log_sum).exp(), v, out)
        return out


def _attention(
    weighted_sum: type[_WeightedSum],
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    if dropout_p:
        return functional.scaled_dot_product_attention(
            query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
        )
    if enable_gqa:
        key, value = (x.repeat_interleave(query.size(-3) // x.size(-3), -3) for x in (key, value))
    wide = torch.promote_types(query.dtype, torch.float32)
    # Kernels may scale the query in its own type, which is the less accurate way.
    query = query * (query.size(-1) ** -0.5 if scale is None else scale)
    scores = query.to(wide) @ key.to(wide).mT
    if is_causal:
        attn_mask = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).tril()
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        scores = torch.where(attn_mask, scores, -math.inf)
    elif attn_mask is not None:
        scores = scores + attn_mask
    return weighted_sum.apply(scores, value)


class _WritingOut(TorchFunctionMode):
    def __init__(self, weighted_sum: type[_WeightedSum]) -> None:
        super().__init__()
        self.attention = functools.partial(_attention, weighted_sum)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is not functional.scaled_dot_product_attention:
            return func(*args, **kwargs)
        if not torch.is_autocast_enabled("cuda"):
            return self.attention(*args, **kwargs)
        # Autocast converts the op's operands, and not those of the steps inside.
        args, kwargs = cuda_autocast.cast((args, kwargs), torch.get_autocast_dtype("cuda"))
        with torch.autocast("cuda", enabled=False):
            return self.attention(*args, **kwargs)


def written_out(spec: Callable[..., Any], *, recomputes: bool = False) -> Callable[..., Any]:
    def with_attention_written_out(*arguments: Any) -> Any:
        with _WritingOut(_RecomputedSum if recomputes else _WeightedSum):
            return spec(*arguments)

    return with_attention_written_out
