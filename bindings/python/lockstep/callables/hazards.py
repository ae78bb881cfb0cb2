"""Mistakes that ordinary tensors hide. These trials need no bounds: the kernel gives a NaN where
the spec has none, or it faults."""

import math
import mmap
from collections.abc import Callable
from typing import Any

import torch

from lockstep.callables import calls, trials

_LARGE = 6e4  # fits f16


class UnreadElements:
    """A kernel may read padding or unused pages, and multiply them by zero. It is right until they
    hold a NaN. Elements count as unread if their gradient is 0 in several draws, and if the spec's
    results then keep every bit when NaN or large numbers are put there."""

    def __init__(self, candidate: calls.Candidate, spec: Callable[..., Any], seed: int) -> None:
        self.candidate, self.spec, self.seed = candidate, spec, seed
        self.arguments = candidate.arguments

    def _incoming(self) -> calls.Incoming:
        return calls.drawn_gradients("dense", self.seed)

    def _expect(self, values: calls.Tensors) -> calls.Outcome:
        return calls.call(self.spec, self.arguments, values, self._incoming())

    def _without_gradient(self, values: calls.Tensors) -> dict[str, torch.Tensor]:
        inputs = {name: each.detach() for name, each in self.arguments.laid_out(values).items()}
        leaves = {
            n: each.requires_grad_() for n, each in inputs.items() if each.is_floating_point()
        }
        with torch.enable_grad():
            copies = {name: each.clone() for name, each in inputs.items()}  # it may work in place
            results = calls.named_results(self.spec(*self.arguments.filled(copies)))
        results |= {name: copy for name, copy in copies.items() if copy._version}
        draw = self._incoming()
        incoming = {n: draw(n, results[n]) for n in calls.differentiable(leaves, results)}
        gradients = calls.backward(leaves, results, incoming)
        return {n: gradients[calls.gradient_of(n)].cpu() == 0 for n in leaves if gradients}

    def _suspects(self, values: calls.Tensors) -> dict[str, torch.Tensor]:
        opposite = {
            name: (-each.double()).to(each.dtype) if each.is_floating_point() else each
            for name, each in values.items()
        }
        try:
            first, second = self._without_gradient(values), self._without_gradient(opposite)
        except RuntimeError:  # the spec has no gradient
            return {}
        suspects = {name: first[name] & second[name] for name in first.keys() & second.keys()}
        return {
            name: mask
            for name, mask in sorted(suspects.items())
            if mask.any() and mask.shape == values[name].shape
        }

    def _try(self, values: calls.Tensors, name: str, unread: torch.Tensor) -> None:
        clean = self._expect(values)
        outputs = calls.Outputs.of(clean)
        unmoved = list(outputs.types)
        for filler in (_LARGE, -_LARGE, math.nan):
            wide = values[name].double()  # PyTorch has few ops on 8-bit floats
            filled = {**values, name: torch.where(unread, filler, wide).to(values[name].dtype)}
            after = self._expect(filled).values
            unmoved = [each for each in unmoved if torch.equal(after[each], clean.values[each])]
            if any(each.startswith("result") and each not in unmoved for each in outputs.types):
                return
        with calls.placed(
            f"with NaN in the {int(unread.sum())} elements of {name} that the spec ignores"
        ):
            got = self.candidate.run(filled, self._incoming(), outputs)
            for output in unmoved:
                if count := int(got[output].isnan().sum()):
                    text = (
                        f"{output} has {count} NaNs. Multiplying by 0 does not mask one; if they "
                        "cannot be there, pass poison_unread=False"
                    )
                    raise calls.Finding("disagree", text, output=output)

    def run(self, trial: trials.Trial) -> None:
        values = self.arguments.draw(trial, torch.Generator().manual_seed(self.seed))
        for name, unread in self._suspects(values).items():
            self._try(values, name, unread)


def run_unjudged(
    candidate: calls.Candidate, spec: Callable[..., Any], trial: trials.Trial, seed: int
) -> None:
    """A spec with no bounds, such as dropout, still tells shapes, and the model finds faults."""
    values = candidate.arguments.draw(trial, torch.Generator().manual_seed(seed))
    incoming = calls.drawn_gradients("dense", seed)
    outputs = calls.Outputs.of(calls.call(spec, candidate.arguments, values, incoming))
    for configuration in candidate.configurations():
        with calls.placed(f"with {trial.name}{configuration}"):
            candidate.run(values, incoming, outputs)


def _far_apart(tensor: torch.Tensor) -> torch.Tensor:
    """A copy whose last row lies past element 2^31, while the stride itself still fits 32 bits.
    Only the pages that hold elements are ever touched."""
    outer = [d for d in range(tensor.dim()) if tensor.size(d) > 2 and tensor.stride(d) > 1]
    if not outer:
        return tensor
    dim, strides = max(outer, key=tensor.stride), list(tensor.stride())
    strides[dim] += 1024 * math.ceil(2**31 / 1024 / (tensor.size(dim) - 1))  # as aligned as it was
    offset = int(tensor.storage_offset())
    size = (offset + trials.extent(tensor.shape, strides)) * tensor.element_size()
    no_reserve = 0x4000  # MAP_NORESERVE, which Python names only from 3.13 on
    room = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve)
    copy = torch.frombuffer(room, dtype=tensor.dtype).as_strided(tensor.shape, strides, offset)
    trials.fill(copy, tensor.detach())
    return copy.detach().requires_grad_(tensor.requires_grad)


def try_huge_strides(candidate: calls.Candidate, trial: trials.Trial, seed: int) -> None:
    """An index times a stride that wraps in 32 bits lands before the tensor's start."""
    arguments = candidate.arguments
    dense = arguments.laid_out(arguments.draw(trial, torch.Generator().manual_seed(seed)))
    inputs = {name: _far_apart(tensor) for name, tensor in dense.items()}
    with calls.placed("with rows 2^31 elements apart"), torch.enable_grad():
        results = calls.named_results(candidate.function(*arguments.filled(inputs)))
        names = calls.differentiable(inputs, results)
        calls.backward(inputs, results, {name: torch.ones_like(results[name]) for name in names})
        candidate.raise_caught_fault()
