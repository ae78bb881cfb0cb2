"""`torch.autocast("cuda")` on CPU tensors, for cuda_stand_in.

The CPU's autocast is no substitute: under it, softmax and the norms stay in 16 bits. So we send CPU
tensors through CUDA's dispatch key for autocast. PyTorch's casts there skip a tensor that is not on
a GPU, so ours replace them. PyTorch still keeps the state, says which ops take part, and shows us
the ops inside a composite one.
"""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils import _pytree as pytree

_KEY = torch._C.DispatchKey.AutocastCUDA

# The policies of https://docs.pytorch.org/docs/stable/amp.html. The other ops run in f32.
_IN_16_BITS = frozenset(
    {"mm", "mv", "bmm", "matmul", "linear", "einsum", "addmm", "addmv", "addr", "addbmm", "baddbmm"}
    | {"chain_matmul", "linalg_multi_dot", "linalg_vecdot", "prelu"}
)
_PARTS_OF_NAMES_IN_16_BITS = ("conv", "_cell", "_rnn", "scaled_dot_product")
_IN_WIDEST_TYPE = frozenset(
    {"addcdiv", "addcmul", "atan2", "bilinear", "cross", "dot", "vdot", "grid_sampler"}
    | {"index_put", "tensordot", "scatter_add"}
)


def _is_eligible(value: Any) -> bool:
    is_float = isinstance(value, torch.Tensor) and value.is_floating_point()
    return is_float and value.dtype != torch.float64


def cast(values: Any, dtype: torch.dtype) -> Any:
    """The tensors among `values` that autocast would convert."""
    return pytree.tree_map(lambda each: each.to(dtype) if _is_eligible(each) else each, values)


def _type_for(name: str, operands: Any) -> torch.dtype | None:
    """None if the operands stay as they are."""
    leaves, narrow = pytree.tree_leaves(operands), torch.get_autocast_dtype("cuda")
    if name == "binary_cross_entropy":
        raise RuntimeError("binary_cross_entropy is unsafe to autocast; use its form with logits")
    if name in _IN_16_BITS or any(part in name for part in _PARTS_OF_NAMES_IN_16_BITS):
        return narrow
    if name in _IN_WIDEST_TYPE:
        other = next((x.dtype for x in leaves if _is_eligible(x) and x.dtype != narrow), None)
        if other not in (None, torch.float32):
            raise RuntimeError(f"under autocast to {narrow}, {name} takes no {other}")
        return other
    names_its_type = any(isinstance(leaf, torch.dtype) for leaf in leaves)  # as sum and softmax may
    return None if names_its_type else torch.float32


def _run_cast(op: Any, *arguments: Any, **keywords: Any) -> Any:
    with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(_KEY)):
        if dtype := _type_for(op.overloadpacket.__name__, (arguments, keywords)):
            arguments, keywords = cast((arguments, keywords), dtype)
        return op(*arguments, **keywords)


def _register_casts(library: Any) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for full_name in torch._C._dispatch_get_registrations_for_dispatch_key(_KEY.name):
            namespace, _, name = full_name.partition("::")
            if namespace == "aten":
                packet, _, overload = name.partition(".")
                op = getattr(getattr(torch.ops.aten, packet), overload or "default")
                library.impl(op, functools.partial(_run_cast, op), _KEY.name)


@contextlib.contextmanager
def stand_ins() -> Iterator[list[tuple[Any, str, Callable[..., Any]]]]:
    """Each with its owner and its name."""
    set_enabled, cast_inputs = torch.set_autocast_enabled, torch.amp.autocast_mode._cast
    if getattr(set_enabled, "__module__", None) == __name__:  # an outer simulation has done this
        yield []
        return
    with contextlib.ExitStack() as undo:

        @functools.cache
        def register_once() -> None:
            _register_casts(undo.enter_context(torch.library._scoped_library("aten", "IMPL")))

        def set_enabled_on_cpu(*arguments: Any) -> None:
            set_enabled(*arguments)
            if is_enabled := torch.is_autocast_enabled("cuda"):
                register_once()
            torch._C._dispatch_tls_set_dispatch_key_included(_KEY, is_enabled)

        def cast_inputs_on_cpu(value: Any, device: str, dtype: torch.dtype) -> Any:
            return cast_inputs(value, "cpu" if device == "cuda" else device, dtype)

        yield [
            (torch, "set_autocast_enabled", set_enabled_on_cpu),
            (torch.amp.autocast_mode, "_cast", cast_inputs_on_cpu),  # for custom_fwd
            (torch.cuda.amp.common, "amp_definitely_not_available", lambda: False),
        ]
