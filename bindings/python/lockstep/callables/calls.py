"""One call of a function on tensors, and its backward pass."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch.utils import _pytree as pytree
from torch.utils.dlpack import from_dlpack

from lockstep import cuda_stand_in, cuda_streams
from lockstep.autotuning import Tuning
from lockstep.callables import parameters, trials
from lockstep.errors import ArgumentError, KernelFault

Verdict = Literal["agree", "disagree", "fault", "inconclusive"]
Tensors = Mapping[str, torch.Tensor]
Incoming = Callable[[str, torch.Tensor], torch.Tensor]
"""Gives the gradient that comes in for a result, from its name and its value."""


class Finding(Exception):
    """Ends a check."""

    def __init__(self, verdict: Verdict, text: str, **details: Any) -> None:
        self.verdict, self.text, self.details = verdict, text, details


@contextlib.contextmanager
def placed(place: str) -> Iterator[None]:
    """Says in which trial something was found."""
    try:
        yield
    except KernelFault as fault:
        raise Finding("fault", f"{fault}\n{place}", kind=fault.kind) from None
    except Finding as finding:
        finding.text += f"\n{place}"
        raise


def _hides_floats(leaf: Any) -> bool:
    """Whether it holds arrays of floats that would keep their values in every trial."""
    if isinstance(leaf, np.ndarray):
        return bool(leaf.dtype.kind == "f")
    parts = pytree.tree_leaves(_entries(leaf) or getattr(leaf, "__dict__", {}))
    return any(isinstance(part, torch.Tensor) and part.is_floating_point() for part in parts)


class Arguments:
    """The structure of `like`, and its tensors by name. One that is given twice has one name."""

    def __init__(self, like: Sequence[Any], of_modules: Tensors) -> None:
        self.like = [*like, of_modules] if of_modules else list(like)
        self.tensors: dict[str, torch.Tensor] = {}
        self._names: dict[int, str] = {}
        own_names = {id(each): f"argument self.{name}" for name, each in of_modules.items()}
        for path, leaf in pytree.tree_leaves_with_path(self.like):
            name = f"argument {pytree.keystr(path[:1]).strip('[]')}{pytree.keystr(path[1:])}"
            name = own_names.get(id(leaf), name)
            if isinstance(leaf, torch.Tensor) and leaf.is_meta:
                raise ArgumentError(f"{name} is on the meta device; give `like` on the CPU")
            if isinstance(leaf, torch.Tensor) and id(leaf) not in self._names:
                self._names[id(leaf)], self.tensors[name] = name, leaf
            elif not isinstance(leaf, torch.Tensor) and _hides_floats(leaf):
                raise ArgumentError(
                    f"{name} is a {type(leaf).__name__}, whose floats a check cannot draw. Give "
                    "them as tensors, which may be in tuples, lists and dicts; or, to keep their "
                    "values, bind it to both functions"
                )
        self.floats = [name for name, each in self.tensors.items() if each.is_floating_point()]
        gpus = [each.device for each in self.tensors.values() if each.device.type == "cuda"]
        self.gpu = gpus[0] if gpus else None

    def name_of(self, tensor: torch.Tensor) -> str:
        return self._names[id(tensor)]

    def filled(self, tensors: Tensors) -> list[Any]:
        filled = pytree.tree_map_only(torch.Tensor, lambda t: tensors[self.name_of(t)], self.like)
        return list(filled)

    def draw(self, trial: trials.Trial, generator: torch.Generator) -> dict[str, torch.Tensor]:
        values = {name: trials.draw(like, trial, generator) for name, like in self.tensors.items()}
        if trial.negates_first and self.floats:
            first = values[self.floats[0]]
            first.copy_(-first.double())  # PyTorch cannot negate an 8-bit float
        return values

    def laid_out(self, values: Tensors) -> dict[str, torch.Tensor]:
        return {
            name: trials.laid_out_like(like, values[name]) for name, like in self.tensors.items()
        }


def gradient_of(name: str) -> str:
    return f"the gradient of {name}"


def _as_tensor(name: str, leaf: Any) -> torch.Tensor:
    if hasattr(leaf, "__dlpack__") and not isinstance(leaf, torch.Tensor):
        return from_dlpack(leaf)
    try:
        return torch.as_tensor(leaf)
    except (TypeError, RuntimeError):
        raise ArgumentError(
            f"{name} is a {type(leaf).__name__}, which a check cannot compare"
        ) from None


def _entries(value: Any) -> dict[Any, Any] | None:
    """Of a mapping or a dataclass, whose parts go by name and not by place."""
    if is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in fields(value)}
    return dict(value) if isinstance(value, Mapping) else None


def _named(name: str, value: Any) -> Iterator[tuple[str, torch.Tensor]]:
    entries = _entries(value)
    if entries is None and isinstance(value, list | tuple):
        entries = dict(enumerate(value))
    if entries is not None:
        for key in sorted(entries, key=repr):  # both sides draw their gradients in this order
            yield from _named(f"{name}[{key!r}]", entries[key])
    elif value is not None:
        yield name, _as_tensor(name, value)


def named_results(returned: Any) -> dict[str, torch.Tensor]:
    """The two sides' results are paired by these names. A None keeps its place in the count."""
    leaves = pytree.tree_leaves(returned, is_leaf=lambda each: _entries(each) is not None)
    return dict(
        pair for index, leaf in enumerate(leaves) for pair in _named(f"result {index}", leaf)
    )


def differentiable(inputs: Tensors, results: Tensors) -> list[str]:
    """The results for which a gradient comes in."""
    if not any(each.requires_grad for each in inputs.values()):
        return []
    return [name for name, each in results.items() if each.requires_grad]


def backward(inputs: Tensors, results: Tensors, incoming: Tensors) -> dict[str, torch.Tensor]:
    leaves = {name: tensor for name, tensor in inputs.items() if tensor.requires_grad}
    if not incoming:
        return {}
    gradients = torch.autograd.grad(
        [results[name] for name in incoming],
        list(leaves.values()),
        list(incoming.values()),
        materialize_grads=True,
    )
    return dict(zip(map(gradient_of, leaves), gradients, strict=True))


class _Watch:
    """Remembers tensors' bytes, and those around their elements."""

    def __init__(self, tensors: Tensors) -> None:
        self.tensors = tensors
        self.before = {name: trials.whole_storage(each).clone() for name, each in tensors.items()}

    def changed(self) -> list[str]:
        return [
            name
            for name, tensor in self.tensors.items()
            if not torch.equal(trials.whole_storage(tensor), self.before[name])
        ]

    def require_gaps_kept(self, name: str) -> None:
        tensor = self.tensors[name]
        differs = trials.whole_storage(tensor) != self.before[name]
        places = differs.view(-1, tensor.element_size()).any(1)
        places.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()).fill_(False)
        if places.any():
            raise Finding("disagree", f"it writes beside the elements of {name}", output=name)


@dataclass
class Outcome:
    """The results, the arguments afterwards, and their gradients."""

    values: dict[str, Any] = field(default_factory=dict)
    incoming: list[str] = field(default_factory=list)  # the results that got a gradient
    overwritten: list[str] = field(default_factory=list)
    other_leaves: list[torch.Tensor] = field(default_factory=list)  # whose gradients it leaves out


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().to("cpu", copy=True)


def call(
    function: Callable[..., Any],
    arguments: Arguments,
    values: Tensors,
    incoming: Incoming,
    mode: Any = None,
    keep: Callable[[torch.Tensor], Any] = _copy,
) -> Outcome:
    """The function runs under `mode`, and the outcome has what `keep` makes of each tensor."""
    inputs = arguments.laid_out(values)
    mode = mode or contextlib.nullcontext()
    watch = _Watch(inputs)
    with mode, torch.enable_grad():
        results = named_results(function(*arguments.filled(inputs)))
    outcome = Outcome(incoming=differentiable(inputs, results), overwritten=watch.changed())
    for name in outcome.overwritten:
        watch.require_gaps_kept(name)
    outcome.values = {name: keep(tensor) for name, tensor in (results | inputs).items()}

    if outcome.incoming:
        outcome.other_leaves = parameters.other_leaves(results.values(), inputs.values())
    gradients = {name: incoming(name, results[name]) for name in outcome.incoming}
    watch = _Watch(inputs | results | {gradient_of(name): each for name, each in gradients.items()})
    with mode:
        gradients = backward(inputs, results, gradients)
    outcome.overwritten += [f"{name} in the backward pass" for name in watch.changed()]
    outcome.values |= {name: keep(gradient) for name, gradient in gradients.items()}
    return outcome


def drawn_gradients(layout: trials.Layout, seed: int) -> Incoming:
    generator = torch.Generator().manual_seed(seed)
    return lambda name, result: trials.draw_gradient(result, layout, generator)


@dataclass(frozen=True)
class Outputs:
    """What a spec gives. A candidate must give the same."""

    types: dict[str, tuple[torch.Size, torch.dtype]]  # only the arguments that it overwrites
    incoming: list[str]
    overwritten: list[str]

    @classmethod
    def of(cls, outcome: Outcome) -> "Outputs":
        types = {
            name: (value.shape, value.dtype)
            for name, value in outcome.values.items()
            if not name.startswith("argument") or name in outcome.overwritten
        }
        return cls(types, outcome.incoming, outcome.overwritten)


def is_compiled(function: Any) -> bool:
    """By torch.compile."""
    function = parameters.unwrapped(function)
    return hasattr(function, "_torchdynamo_orig_callable") or hasattr(function, "_orig_mod")


class _Synchronized(contextlib.AbstractContextManager[None]):
    """A candidate may use streams of its own, and a GPU reports a fault only when it is asked."""

    def __init__(self, gpu: torch.device) -> None:
        self.gpu = gpu

    def __enter__(self) -> None:
        torch.cuda.synchronize(self.gpu)

    def __exit__(self, *_: object) -> None:
        try:
            torch.cuda.synchronize(self.gpu)
        except RuntimeError as cause:
            fault = KernelFault(
                f"{str(cause).splitlines()[0]}\nThis process cannot use the GPU any more. With "
                "`like` on the CPU, the model names the line of a Triton kernel"
            )
            fault.kind = "crash"
            raise fault from cause


@dataclass
class Candidate:
    function: Callable[..., Any]
    arguments: Arguments
    may_overwrite: bool
    tuning: Tuning  # a Simulation, where the model runs Triton's kernels
    runs: int = 0
    asks_for_device: bool = False
    uses_streams: bool = False
    other_leaves: list[torch.Tensor] = field(default_factory=list)  # as in an Outcome

    def configurations(self) -> Iterator[str]:
        """Makes each configuration of the autotuners win in turn, and gives words for it."""
        self.tuning.choice = 0
        yield ""
        while self.tuning.choice + 1 < self.tuning.choices:
            self.tuning.choice += 1
            yield f", and the autotuner's configuration {self.tuning.choice}"

    def raise_caught_fault(self) -> None:
        """A fault counts although the candidate fell back on other code, or had it in a thread."""
        if faults := getattr(self.tuning, "faults", None):
            raise faults[0]

    def run(self, values: Tensors, incoming: Incoming, expected: Outputs) -> dict[str, Any]:
        """Returns the outputs that the spec has, which have the spec's shapes and types."""
        if hasattr(self.tuning, "thread_order"):
            self.tuning.thread_order = self.runs
        self.runs += 1
        gpu, switches = self.arguments.gpu, cuda_streams.Stream.switches
        asked = functools.partial(setattr, self, "asks_for_device", True)
        noting = cuda_stand_in.noting_device_questions(asked)
        with contextlib.nullcontext() if gpu or is_compiled(self.function) else noting:
            got = call(self.function, self.arguments, values, incoming, gpu and _Synchronized(gpu))
        self.raise_caught_fault()
        self.uses_streams |= switches != cuda_streams.Stream.switches
        self.other_leaves = self.other_leaves or got.other_leaves

        for name in got.overwritten:
            if name not in expected.overwritten and not self.may_overwrite:
                text = f"it overwrites {name}; if that is meant, pass may_overwrite=True"
                raise Finding("disagree", text, output=name)
        for name in sorted(got.values.keys() ^ expected.types.keys()):
            if not name.startswith("argument"):
                side = "candidate" if name in got.values else "spec"
                raise Finding("disagree", f"only the {side} gives {name}", output=name)
        for name, (shape, dtype) in expected.types.items():
            value = got.values[name]
            if (value.shape, value.dtype) != (shape, dtype):
                text = f"{name} is {list(value.shape)} {value.dtype}, not {list(shape)} {dtype}"
                raise Finding("disagree", text, output=name)
        return {name: got.values[name] for name in expected.types}
