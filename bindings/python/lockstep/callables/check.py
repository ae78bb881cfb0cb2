"""Chooses where the candidate runs and who judges it, and writes the report."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch.utils import _pytree as pytree

from lockstep import cuda_stand_in, cuda_streams
from lockstep.arrays import narrow_float_name
from lockstep.autotuning import Tuning, steered_autotuners
from lockstep.callables import calls, derived, export, hazards, parameters, trials
from lockstep.callables.calls import Finding
from lockstep.callables.sampled import SampledCheck
from lockstep.checks import Report
from lockstep.errors import ArgumentError, CompileError
from lockstep.kernel import Kernel, Parameter
from lockstep.simulating import is_installed, simulate_both

# ---- Where the candidate runs ----


@contextlib.contextmanager
def _on_the_gpu() -> Iterator[Tuning]:
    """This mode fills at::empty with NaN. The allocator might else hand out a right answer."""
    tuning = Tuning()
    before = torch.are_deterministic_algorithms_enabled()
    warns = torch.is_deterministic_algorithms_warn_only_enabled()
    with contextlib.ExitStack() as undo:
        undo.callback(torch.use_deterministic_algorithms, before, warn_only=warns)
        torch.use_deterministic_algorithms(True, warn_only=True)
        if is_installed("triton"):
            undo.enter_context(steered_autotuners(lambda: tuning))
        yield tuning


@contextlib.contextmanager
def _without_a_gpu(is_compiled: bool) -> Iterator[Tuning]:
    uses_tile = "cuda.tile" in sys.modules
    if uses_tile or is_installed("triton"):
        with simulate_both(uses_tile=uses_tile, inductor=is_compiled) as simulation:
            yield simulation
    else:
        with cuda_stand_in.poisoned_allocations():
            yield Tuning()


# ---- The spec in MLIR ----


def _exported(spec: Callable[..., Any], arguments: calls.Arguments) -> derived.Spec:
    if not is_installed("torch_mlir"):
        raise export.NotExported("torch-mlir is not installed")
    values = arguments.draw(trials.TRIALS[0], torch.Generator().manual_seed(0))
    if not all(trials.can_hold(like, values[name]) for name, like in arguments.tensors.items()):
        raise export.NotExported("the elements of an argument overlap")
    incoming = calls.drawn_gradients("dense", 0)
    outputs = calls.Outputs.of(calls.call(spec, arguments, values, incoming))
    if not outputs.types:
        raise export.NotExported("it returns no tensor")
    for name in outputs.incoming:
        shape, dtype = outputs.types[name]
        values[calls.gradient_of(name)] = torch.ones(shape, dtype=dtype)
    function = export.as_one_function(spec, arguments, outputs)
    text = export.export(function, list(values.values()))
    try:
        signature = Kernel(text, "ref")
    except CompileError as cause:
        raise export.NotExported(f"MLIR 22 cannot take torch-mlir's output: {cause}") from cause
    return derived.Spec(text, signature, values, outputs, function)


def _torch_type(parameter: Parameter) -> torch.dtype:
    element = parameter.element
    names = {"i1": "bool", "complex<f32>": "complex64", "complex<f64>": "complex128"}
    kind = {"f": "float", "i": "int", "s": "int", "u": "uint"}.get(element[0], "")
    name = names.get(element) or narrow_float_name(parameter.type) or kind + element.lstrip("fisu")
    dtype: torch.dtype = getattr(torch, name)
    return dtype


def _written_in_mlir(source: Any, arguments: calls.Arguments) -> derived.Spec:
    signature = Kernel(source, "ref")
    if any(each.written for each in signature.arguments) or not signature.results:
        raise ArgumentError("the spec of a callable must return its results, and write no argument")
    if any(like.requires_grad for like in arguments.tensors.values()):
        raise ArgumentError("a spec in MLIR has no gradients, so `like` must require none")
    examples: dict[str, Any] = {}
    for number, leaf in enumerate(pytree.tree_leaves(arguments.like)):
        if not isinstance(leaf, torch.Tensor):
            examples[f"number {number}"] = leaf
        elif arguments.name_of(leaf) in examples or trials.distinct(leaf, leaf).shape != leaf.shape:
            raise ArgumentError("with a spec in MLIR, `like` must not repeat a tensor or elements")
        else:
            examples[arguments.name_of(leaf)] = leaf.cpu().contiguous()
    shapes = signature.result_shapes(*examples.values())
    types = {
        f"result {number}": (torch.Size(shape), _torch_type(result))
        for number, (shape, result) in enumerate(zip(shapes, signature.results, strict=True))
    }
    return derived.Spec(source, signature, examples, calls.Outputs(types, [], []))


# ---- The check ----

# For what a simulation has noted, why a right kernel may be less accurate than its spec.
_HINTS = {
    "uses_tf32": "A product ran in TF32, as tl.dot does by default; allow_tf32=True accepts it",
    "sums_in_13_bits": "Tensor cores keep 13 bits of a sum of 8-bit floats' products; "
    "allow_tf32=True allows about as much",
}


def _name_of(function: Any) -> str:
    function = parameters.unwrapped(function)
    while isinstance(function, functools.partial):
        function = function.func
    if isinstance(function, Kernel):
        return f"@{function.name} on {function.backend}"
    if not callable(function):
        return "the spec in MLIR"
    if isinstance(getattr(function, "__self__", None), type):  # such as an autograd.Function
        return f"{function.__self__.__name__}.{function.__name__}"
    return getattr(function, "__name__", type(function).__name__)


@dataclass(kw_only=True)
class CallableCheck:
    """The fields are the keywords of lockstep.check."""

    seed: int
    value_range: tuple[float, float]
    atol: float | None
    rtol: float | None
    allow_tf32: bool
    may_overwrite: bool
    poison_unread: bool
    huge_strides: bool
    bounds: Literal["derived", "sampled"] | None

    _why_sampled: str = field(default="", init=False)

    @property
    def _tolerance(self) -> tuple[float, float] | None:
        is_given = self.atol is not None or self.rtol is not None
        return (self.atol or 0.0, self.rtol or 0.0) if is_given else None

    @property
    def _trials(self) -> Sequence[trials.Trial]:
        is_free = self.value_range == (0, 0)
        if is_free:
            return trials.TRIALS + trials.TRIALS_AT_EDGES
        return trials.trials_within(*self.value_range)

    def _judge_in_mlir(self, candidate: calls.Candidate, spec: Any) -> str:
        make = _exported if callable(spec) else _written_in_mlir
        names = ("seed", "value_range", "atol", "rtol", "allow_tf32")
        settings = {name: getattr(self, name) for name in names}
        return derived.DerivedCheck(candidate, make(spec, candidate.arguments), settings).run()

    def _judge(self, candidate: calls.Candidate, spec: Any) -> str:
        self._why_sampled = "you asked for that" if self.bounds == "sampled" else ""
        if not self._why_sampled:
            try:
                return self._judge_in_mlir(candidate, spec)
            except export.NotExported as cause:
                if self.bounds == "derived":
                    raise CompileError(f"the spec has no derived bounds, since {cause}") from cause
                self._why_sampled = str(cause)
        sampled = SampledCheck(candidate, spec, self.seed, self._tolerance, self.allow_tf32)
        try:
            return sampled.run(self._trials)
        except Finding as finding:
            finding.text += sampled.advice_on(finding, self._trials)
            raise

    def _find(self, candidate: calls.Candidate, spec: Any) -> Finding:
        buffers = parameters.buffers_of(spec)
        try:
            try:
                finding = Finding("agree", self._judge(candidate, spec))
            except Finding as found:
                if found.verdict != "inconclusive":
                    raise
                finding = found
            if not candidate.runs and callable(spec):
                hazards.run_unjudged(candidate, spec, self._trials[0], self.seed)
            elif self.poison_unread and callable(spec):
                hazards.UnreadElements(candidate, spec, self.seed).run(self._trials[0])
            if self.huge_strides:
                hazards.try_huge_strides(candidate, self._trials[0], self.seed)
        except Finding as found:
            return found
        has_cpu_path = candidate.asks_for_device or calls.is_compiled(candidate.function)
        if has_cpu_path and not candidate.arguments.gpu and not _kernels_of(candidate.tuning):
            text = "it goes by a tensor's device and launched no kernel, so only a CPU path ran"
            return Finding("inconclusive", text)
        if finding.verdict == "agree" and (gap := _not_compared(candidate, spec, buffers)):
            return Finding("inconclusive", f"all that was compared agrees, but {gap}")
        return finding

    def _report(self, candidate: calls.Candidate, spec: Any, finding: Finding) -> Report:
        names = {"reference": _name_of(spec), "candidate": _name_of(candidate.function)}
        lines = [f"{finding.verdict}: {names['candidate']} against {names['reference']}"]
        lines.append(finding.text)
        if finding.verdict in ("disagree", "inconclusive") and not self.allow_tf32:
            lines += [hint for cause, hint in _HINTS.items() if getattr(candidate.tuning, cause, 0)]
        if finding.verdict == "disagree" and getattr(candidate.tuning, "uses_tile", False):
            lines.append("A cuTile load without a padding mode pads with NaN or an extreme value")
        tensors = candidate.arguments.tensors
        if untried := [name for name in tensors if not trials.is_worth_trying(tensors[name])]:
            lines.append(f"The values of `like` were not tried: {untried[0]} has NaNs or huge ones")
        kernels, gpu = _kernels_of(candidate.tuning), candidate.arguments.gpu
        if gpu:
            lines.append(f"It ran on {torch.cuda.get_device_name(gpu)}, where races go unseen")
        elif kernels:
            lines.append(f"Kernels that ran with no GPU: {', '.join(kernels)}")
        elif not (isinstance(candidate.function, Kernel) or "lockstep.mosaic" in sys.modules):
            lines.append("It launched no Triton or cuTile kernel")
        if candidate.uses_streams:
            lines.append(cuda_streams.UNWATCHED)
        if self._tolerance:
            bounds, origin = "given", "as given"
        elif self._why_sampled:
            bounds, origin = "sampled", f"sampled in f64, not derived, since {self._why_sampled}"
        else:
            bounds, origin = "derived", "derived from the spec in MLIR"
        text = "\n".join([*lines, f"The bounds are {origin}. The seed is {self.seed}"])
        details = {"verdict": finding.verdict, **names, "independent": True, "text": text}
        details |= {"bounds": bounds, "runs": candidate.runs, "kernels": kernels, **finding.details}
        return Report(finding.verdict, names["reference"], names["candidate"], True, text, details)

    def run(self, function: Callable[..., Any], spec: Any, like: Sequence[Any]) -> Report:
        if isinstance(like, Mapping):
            raise ArgumentError("`like` lists the arguments in order, so it cannot be a dict")
        like = (like,) if isinstance(like, torch.Tensor) else list(like)
        if of_modules := parameters.shared_by(function, spec, like):
            function, spec = map(parameters.TakingParameters, (function, spec))
        arguments = calls.Arguments(like, of_modules)
        if spec is None:
            raise ArgumentError("with `like`, give the spec as against=")
        if self.bounds not in (None, "derived", "sampled"):
            raise ArgumentError(f"bounds is 'derived' or 'sampled', not {self.bounds!r}")
        if self.bounds == "sampled" and not callable(spec):
            raise ArgumentError("the bounds of a spec in MLIR are always derived")
        if self.huge_strides and arguments.gpu:
            raise ArgumentError("huge_strides needs the GPU model, so give `like` on the CPU")
        device = _on_the_gpu() if arguments.gpu else _without_a_gpu(calls.is_compiled(function))
        with device as tuning:
            candidate = calls.Candidate(function, arguments, self.may_overwrite, tuning)
            return self._report(candidate, spec, self._find(candidate, spec))


def _not_compared(candidate: calls.Candidate, spec: Any, earlier_buffers: calls.Tensors) -> str:
    """Words for an effect that lies outside the arguments and the results, if there is one."""
    if candidate.other_leaves:
        return (
            f"a tensor of shape {list(candidate.other_leaves[0].shape)} that is not in `like` gets "
            "a gradient too. Make it an argument, or have it require none"
        )
    buffers = parameters.buffers_of(spec)
    for name, earlier in earlier_buffers.items():
        if name in buffers and not torch.equal(buffers[name], earlier):
            return f"the spec also updates its buffer {name}. Make that an argument"
    return ""


def _kernels_of(tuning: Tuning) -> list[str]:
    return list(dict.fromkeys(getattr(tuning, "launches", ())))
