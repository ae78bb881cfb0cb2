"""Tensors that a function reaches other than through its arguments, such as a module's parameters.

A check draws values for arguments alone, and compares only their gradients. So two modules get
their parameters as one more argument, and any other gradient, or an update of a buffer, keeps a
check from agreeing.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree


def _full_names(module: torch.nn.Module) -> dict[str, str]:
    """torch.compile adds to a parameter's name."""
    return {name.replace("_orig_mod.", ""): name for name, _ in module.named_parameters()}


def _described(module: torch.nn.Module) -> dict[str, Any]:
    named = zip(_full_names(module), module.parameters(), strict=True)
    return {name: (each.shape, each.dtype) for name, each in named}


class TakingParameters:
    """A module as a function, whose last argument is a dict of its parameters."""

    def __init__(self, module: Any) -> None:
        self.module = module

    def __call__(self, *arguments: Any) -> Any:
        full_names = _full_names(self.module)
        given = {full_names[name]: tensor for name, tensor in arguments[-1].items()}
        return torch.func.functional_call(self.module, given, arguments[:-1])


def unwrapped(function: Any) -> Any:
    return function.module if isinstance(function, TakingParameters) else function


def shared_by(candidate: Any, spec: Any, like: Sequence[Any]) -> dict[str, torch.Tensor]:
    """An example of each parameter, if both sides are modules whose parameters match."""
    if not (isinstance(candidate, torch.nn.Module) and isinstance(spec, torch.nn.Module)):
        return {}
    if _described(candidate) != _described(spec):
        return {}
    has_backward = any(getattr(leaf, "requires_grad", False) for leaf in pytree.tree_leaves(like))
    return {
        name: own.detach().requires_grad_(has_backward and own.requires_grad)
        for name, own in zip(_full_names(candidate), candidate.parameters(), strict=True)
    }


def buffers_of(function: Any) -> dict[str, torch.Tensor]:
    """The bytes of a module's buffers, as they are now."""
    module = unwrapped(function)
    named = module.named_buffers() if isinstance(module, torch.nn.Module) else ()
    return {name: each.detach().flatten().clone().view(torch.uint8) for name, each in named}


def other_leaves(
    results: Iterable[torch.Tensor], inputs: Iterable[torch.Tensor]
) -> list[torch.Tensor]:
    """Beside `inputs`, the tensors to which a backward pass from `results` would give gradients."""
    known = set(map(id, inputs))
    waiting: list[Any] = [result.grad_fn for result in results]
    seen, leaves = set(), []
    while waiting:
        node = waiting.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        waiting += [following for following, _ in node.next_functions]
        if isinstance(node, torch._C._functions.AccumulateGrad) and id(node.variable) not in known:
            leaves.append(node.variable)
    return leaves
