"""Holds a callable on tensors against a PyTorch function."""

import contextlib
import functools
import importlib.util
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils import _pytree as pytree

from lockstep import cuda_stand_in, trials
from lockstep.checks import Report
from lockstep.errors import ArgumentError, KernelFault
from lockstep.sampled import Unsampled, Worlds, typical

# The bounds are sampled, so an error between one and this many of them settles nothing.
_DOUBTFUL_BOUNDS = 2
# A bound above this part of an element's size, or of the typical one's, tests nothing.
_LOOSEST_BOUND = 0.25

_Verdict = Literal["agree", "disagree", "fault", "inconclusive"]


class _Finding(Exception):
    def __init__(self, verdict: _Verdict, text: str, **details: Any) -> None:
        self.verdict, self.text, self.details = verdict, text, details


class _Expected(NamedTuple):
    reference: torch.Tensor
    bound: torch.Tensor
    dtype: torch.dtype


@dataclass
class _Outcome:
    """Of one call, and of its backward pass."""

    values: dict[str, Any] = field(default_factory=dict)  # tensors, or an _Expected for each
    overwritten: list[str] = field(default_factory=list)


class _Watch:
    """Remembers tensors' bytes, and those between their elements."""

    def __init__(self, tensors: dict[str, torch.Tensor]) -> None:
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
            raise _Finding("disagree", f"it writes between the elements of {name}", output=name)


def _named_results(returned: Any) -> dict[str, torch.Tensor]:
    leaves = [leaf for leaf in pytree.tree_leaves(returned) if leaf is not None]
    return {f"result {index}": torch.as_tensor(leaf) for index, leaf in enumerate(leaves)}


def _is_compiled(function: Any) -> bool:
    """By torch.compile."""
    return hasattr(function, "_torchdynamo_orig_callable") or hasattr(function, "_orig_mod")


def _name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)


@dataclass
class _Check:
    candidate: Callable[..., Any]
    spec: Callable[..., Any]
    like: Sequence[Any]
    seed: int
    tolerance: tuple[float, float] | None
    allow_tf32: bool
    may_overwrite: bool

    tested: dict[str, torch.Tensor] = field(default_factory=dict)  # each element, in some trial
    doubt: _Finding | None = None
    worst: float = 0  # the largest error, in bounds
    runs: int = 0
    asks_for_device: bool = False

    def _given(self) -> list[torch.Tensor]:
        return [leaf for leaf in pytree.tree_leaves(self.like) if isinstance(leaf, torch.Tensor)]

    def _draw(self, trial: trials.Trial, generator: torch.Generator) -> tuple[Any, dict[str, Any]]:
        """The arguments, and their tensors by name. One that is given twice is drawn once."""
        drawn: dict[int, torch.Tensor] = {}
        named = {}
        for path, leaf in pytree.tree_leaves_with_path(list(self.like)):
            if isinstance(leaf, torch.Tensor) and id(leaf) not in drawn:
                name = f"argument {pytree.keystr(path[:1]).strip('[]')}{pytree.keystr(path[1:])}"
                named[name] = drawn[id(leaf)] = trials.draw(leaf, trial, generator)
        return pytree.tree_map_only(torch.Tensor, lambda t: drawn[id(t)], list(self.like)), named

    def _call(self, number: int, trial: trials.Trial, worlds: Worlds | None) -> _Outcome:
        """Runs the spec if there are `worlds`, and else the candidate, on the same values."""
        generator = torch.Generator().manual_seed(self.seed * len(trials.TRIALS) + number)
        arguments, inputs = self._draw(trial, generator)
        following = worlds or contextlib.nullcontext()
        outcome = _Outcome()

        def keep(name: str, tensor: torch.Tensor) -> None:
            if worlds:
                outcome.values[name] = _Expected(*worlds.estimate(tensor), tensor.dtype)
            else:
                outcome.values[name] = tensor.detach().clone()

        watch = _Watch(inputs)
        with following, torch.enable_grad():
            returned = (self.spec if worlds else self.candidate)(*arguments)
        results = _named_results(returned)
        outcome.overwritten = watch.changed()
        for name in outcome.overwritten:
            watch.require_gaps_kept(name)
        for name, tensor in (results | inputs).items():
            keep(name, tensor)

        leaves = {name: tensor for name, tensor in inputs.items() if tensor.requires_grad}
        incoming = {
            name: trials.draw_gradient(result, trial.gradient, generator)
            for name, result in results.items()
            if leaves and result.is_floating_point()
        }
        incoming = {name: each for name, each in incoming.items() if results[name].requires_grad}
        if not incoming:
            return outcome
        watch = _Watch(
            inputs | results | {f"the gradient of {name}": each for name, each in incoming.items()}
        )
        with following:
            gradients = torch.autograd.grad(
                [results[name] for name in incoming],
                list(leaves.values()),
                list(incoming.values()),
                materialize_grads=True,
            )
        outcome.overwritten += [f"{name} in the backward pass" for name in watch.changed()]
        for name, gradient in zip(leaves, gradients, strict=True):
            keep(f"the gradient of {name}", gradient)
        return outcome

    def expect(self, number: int, trial: trials.Trial) -> _Outcome:
        floats = [tensor.dtype for tensor in self._given() if tensor.is_floating_point()]
        # Tensor cores that take 8 bits are a choice that the spec has to show.
        usual = [dtype for dtype in floats if dtype.itemsize > 1]
        narrowest = max(usual, key=lambda dtype: torch.finfo(dtype).eps, default=torch.float32)
        try:
            with sdpa_kernel(SDPBackend.MATH):
                return self._call(number, trial, Worlds(narrowest, self.allow_tf32, self.seed))
        except Unsampled as cause:
            raise _Finding("inconclusive", f"the spec has no bounds, since {cause}") from None

    def _compare(self, name: str, got: torch.Tensor, expected: _Expected) -> _Finding | None:
        reference, bound, dtype = expected
        if (got.shape, got.dtype) != (reference.shape, dtype):
            text = f"{name} is {list(got.shape)} {got.dtype}, not {list(reference.shape)} {dtype}"
            return _Finding("disagree", text, output=name)
        got = got.to(reference.dtype)
        size = reference.double().abs().nan_to_num(0.0, 0.0)
        is_tight = bound <= _LOOSEST_BOUND * size.clamp(min=typical(size))
        if dtype.is_floating_point:  # where all is 0, only the allowance for subnormals is left
            is_tight |= bound <= torch.finfo(dtype).tiny
            if self.tolerance:
                bound = self.tolerance[0] + self.tolerance[1] * size
                is_tight = ~reference.isnan()
        self.tested[name] = is_tight | self.tested.get(name, False)

        error = ((got.double() - reference.double()).abs() / bound).nan_to_num(math.inf)
        error[(got == reference) | bound.isinf() | reference.isnan()] = 0
        worst = float(error.max()) if error.numel() else 0
        if worst <= 1:
            self.worst = max(self.worst, worst)
            return None
        index = [int(i) for i in torch.unravel_index(error.argmax(), error.shape)]
        actual, wanted, allowed = (each[tuple(index)].item() for each in (got, reference, bound))
        text = (
            f"{name} differs in {int((error > 1).sum())} of {error.numel()} elements. "
            f"At {index} it is {actual:.8g}, and should be {wanted:.8g} ± {allowed:.2g}"
        )
        if math.isnan(actual):
            text += "\nA NaN is also what torch.empty holds here, and the gaps of a strided tensor"
        if worst <= _DOUBTFUL_BOUNDS and not self.tolerance:
            return _Finding("inconclusive", f"{text}\nThat is too near a sampled bound to tell")
        return _Finding("disagree", text, output=name, index=index)

    def run(self, number: int, trial: trials.Trial, expected: _Outcome, place: str) -> None:
        self.runs += 1
        asked = functools.partial(setattr, self, "asks_for_device", True)
        noting = cuda_stand_in.noting_device_questions(asked)
        try:
            with contextlib.nullcontext() if _is_compiled(self.candidate) else noting:
                got = self._call(number, trial, None)
            for name in got.overwritten:
                if name not in expected.overwritten and not self.may_overwrite:
                    text = f"it overwrites {name}; if that is meant, pass may_overwrite=True"
                    raise _Finding("disagree", text, output=name)
            for name in sorted(got.values.keys() ^ expected.values.keys()):
                side = "candidate" if name in got.values else "spec"
                raise _Finding("disagree", f"only the {side} gives {name}", output=name)
            for name, value in expected.values.items():
                if name.startswith("argument") and name not in expected.overwritten:
                    continue
                finding = self._compare(name, got.values[name], value)
                if finding and finding.verdict == "disagree":
                    raise finding
                if finding and not self.doubt:
                    self.doubt = _Finding("inconclusive", f"{finding.text}\n{place}")
        except KernelFault as fault:
            raise _Finding("fault", f"{fault}\n{place}", kind=fault.kind) from None
        except _Finding as finding:
            finding.text += f"\n{place}"
            raise

    def run_all(self, planned: Sequence[trials.Trial], simulation: Any) -> None:
        for number, trial in enumerate(planned):
            is_given = trial is trials.TRIALS[1]
            if is_given and not all(map(trials.is_worth_trying, self._given())):
                continue
            expected = self.expect(number, trial)
            place = f"with {trial.name}"
            if any(name.startswith("the gradient") for name in expected.values):
                place += f", and a {trial.gradient} gradient"
            if not simulation:
                self.run(number, trial, expected, place)
                continue
            simulation.thread_order, simulation.choice = number, 0
            self.run(number, trial, expected, place)
            while simulation.choice + 1 < simulation.choices:
                simulation.choice += 1
                tuned = f"{place}, and the autotuner's configuration {simulation.choice}"
                self.run(number, trial, expected, tuned)

        if self.doubt:
            raise self.doubt
        has_cpu_path = self.asks_for_device or _is_compiled(self.candidate)
        if has_cpu_path and not (simulation and simulation.launches):
            text = "it goes by a tensor's device and launched no kernel, so only a CPU path ran"
            raise _Finding("inconclusive", text)
        if not any(tested.numel() for tested in self.tested.values()):
            raise _Finding("inconclusive", "the spec gives no element, so nothing was compared")
        for name, tested in self.tested.items():
            if untested := int((~tested).sum()):
                text = f"{untested} elements of {name} were NaN or had a loose bound in every trial"
                raise _Finding("inconclusive", text)


@contextlib.contextmanager
def _without_a_gpu(is_compiled: bool) -> Iterator[Any]:
    if importlib.util.find_spec("triton") is None:
        with cuda_stand_in.poisoned_allocations():
            yield None
        return
    from lockstep.triton import simulate

    with simulate(inductor=is_compiled) as simulation:
        yield simulation


def check_function(
    candidate: Callable[..., Any],
    spec: Any,
    like: Sequence[Any],
    *,
    seed: int,
    value_range: tuple[float, float],
    atol: float | None,
    rtol: float | None,
    allow_tf32: bool,
    may_overwrite: bool,
) -> Report:
    if not callable(candidate) or not callable(spec):
        raise ArgumentError("with `like`, the candidate and `against` must both be callable")
    tolerance = None if atol is None and rtol is None else (atol or 0.0, rtol or 0.0)
    like = (like,) if isinstance(like, torch.Tensor) else like
    check = _Check(candidate, spec, like, seed, tolerance, allow_tf32, may_overwrite)
    planned = trials.TRIALS if value_range == (0, 0) else trials.trials_within(*value_range)
    with _without_a_gpu(_is_compiled(candidate)) as simulation:
        try:
            check.run_all(planned, simulation)
            text = f"in {check.runs} runs, the largest error was {check.worst:.2f} of its bound"
            finding = _Finding("agree", text)
        except _Finding as found:
            finding = found

    kernels = list(dict.fromkeys(simulation.launches)) if simulation else []
    lines = [f"{finding.verdict}: {_name_of(candidate)} against {_name_of(spec)}", finding.text]
    if finding.verdict != "agree" and simulation and simulation.uses_tf32 and not allow_tf32:
        lines.append("A product ran in TF32, as tl.dot does by default; allow_tf32=True accepts it")
    lines.append(f"Kernels on the GPU model: {', '.join(kernels) or 'none'}")
    bounds = "given" if tolerance else "sampled"
    lines.append(f"The spec ran in f64. The bounds are {bounds}, not derived. The seed is {seed}")
    text = "\n".join(lines)
    names = {"reference": _name_of(spec), "candidate": _name_of(candidate)}
    details = {"verdict": finding.verdict, **names, "independent": True, "text": text}
    details |= {"bounds": bounds, "runs": check.runs, "kernels": kernels, **finding.details}
    return Report(finding.verdict, _name_of(spec), _name_of(candidate), True, text, details)
