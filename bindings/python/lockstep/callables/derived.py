"""The library's own check, with all its trials and derived bounds, on a callable.

The spec is in MLIR. The candidate is a module of the same signature whose function only calls back
into Python, where each input gets the strides of `like` and the callable runs.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.dlpack import from_dlpack

from lockstep import checks
from lockstep.callables import calls, export, trials
from lockstep.callables.calls import Finding
from lockstep.callables.worlds import is_quantized
from lockstep.kernel import Kernel, Parameter

Function = Callable[..., Sequence[torch.Tensor]]
"""From the spec's arguments to its results."""

_DRAWN = "drawn values"  # a callback cannot tell in which of the library's trials it is
_CALLING_MODULE = """
func.func private @callable({types})
func.func @candidate({parameters}) {{
  call @callable({names}) : ({types}) -> ()
  return
}}"""


def _buffer_type(parameter: Parameter, shape: Sequence[int]) -> str:
    return f"memref<{''.join(f'{size}x' for size in shape)}{parameter.element}>"


class _CallingBack(Kernel):
    def __init__(self, types: list[str], inputs: int, function: Function, tf32: bool) -> None:
        def call_back(buffers: list[Any], _: list[Any]) -> None:
            tensors = [from_dlpack(each) for each in buffers]
            results = function(*(each.clone() for each in tensors[:inputs]))
            for destination, result in zip(tensors[inputs:], results, strict=True):
                destination.copy_(result.view(destination.dtype))

        names = [f"%{number}" for number in range(len(types))]
        text = _CALLING_MODULE.format(
            types=", ".join(types),
            names=", ".join(names),
            parameters=", ".join(map("{}: {}".format, names, types)),
        )
        self._define("callable", call_back)
        super().__init__(text, "ref", allow_tf32=tf32, opt_level=1)


@dataclass(frozen=True)
class Spec:
    """Its arguments are named as a check's tensors are, and its results are `outputs`."""

    source: Any
    signature: Kernel
    arguments: dict[str, Any]  # an example of each: a tensor on the CPU, or a number
    outputs: calls.Outputs
    pytorch: Function | None = None  # what it was exported from

    def check(self, function: Function, given: Mapping[str, Any], **settings: Any) -> checks.Report:
        """Floats that are not `given` are drawn. Integers may be indices, so they stay."""
        inputs, shapes, types = [], [], []
        for parameter, (name, like) in zip(
            self.signature.arguments, self.arguments.items(), strict=True
        ):
            is_drawn = isinstance(like, torch.Tensor) and like.is_floating_point()
            inputs.append(given.get(name, None if is_drawn else like))
            if parameter.kind == "scalar":
                types.append(parameter.type)
                continue
            types.append(_buffer_type(parameter, like.shape))
            if inputs[-1] is not None and is_quantized(like.dtype):
                inputs[-1] = inputs[-1].view(torch.uint8)
            if like.dim():
                shapes.append(like.shape if inputs[-1] is None else None)
        results = zip(self.signature.results, self.outputs.types.values(), strict=True)
        types += [_buffer_type(result, shape) for result, (shape, _) in results]
        candidate = _CallingBack(types, len(inputs), function, settings.pop("allow_tf32"))
        return checks.check_kernel(candidate, self.source, inputs=inputs, shapes=shapes, **settings)


def _in_keywords(note: str) -> str:
    """The library names the command's flags."""
    return re.sub(r"--atol (\S+) --rtol ", r"atol=\1, rtol=", note)


def _describe(mismatch: dict[str, Any], name: str) -> str:
    lines = [
        f"{name} differs in {mismatch['wrong']} of {mismatch['elements']} elements. At "
        f"{mismatch['position']} it is {mismatch['candidate']}, and should be "
        f"{mismatch['reference']}"
    ]
    if mismatch["bound"] is not None:
        lines[0] += f" ± {mismatch['bound']:.2g}"
    if mismatch["pattern"]:
        lines.append(f"The pattern: {mismatch['pattern']}")
    if "nan" in mismatch["candidate"]:
        lines.append(trials.WHERE_NANS_LIE)
    return "\n".join(lines)


@dataclass
class DerivedCheck:
    candidate: calls.Candidate
    spec: Spec
    settings: dict[str, Any]  # keywords of lockstep.check

    def _as_function(self, layout: trials.Layout) -> Function:
        def function(*tensors: torch.Tensor) -> list[torch.Tensor]:
            values = {  # an 8-bit float is stored as an integer
                name: tensor.view(getattr(like, "dtype", tensor.dtype))
                for (name, like), tensor in zip(self.spec.arguments.items(), tensors, strict=True)
            }

            def incoming(name: str, result: torch.Tensor) -> torch.Tensor:
                return trials.laid_out_gradient(values[calls.gradient_of(name)], result, layout)

            return list(self.candidate.run(values, incoming, self.spec.outputs).values())

        return function

    def _require_agreement(self, pytorch: Function, given: calls.Tensors, count: int) -> None:
        """A spec that PyTorch itself does not meet can neither clear a kernel nor accuse it."""
        report = self.spec.check(pytorch, given, **self.settings, trials=count)
        if report.verdict in ("disagree", "fault"):
            cause = export.NotExported("PyTorch itself does not keep within the derived ones")
            cause.add_note(report.text)
            raise cause

    def _check(self, given: calls.Tensors, layout: trials.Layout, place: str) -> checks.Report:
        """With `given`, there is one trial."""
        settings = {"trials": 1} if given else {}
        with calls.placed(place):
            report = self.spec.check(self._as_function(layout), given, **self.settings | settings)
        details = report.details
        if report.verdict == "fault":
            raise Finding("fault", f"the spec fails:\n{report.text}")
        if report.verdict == "disagree":
            if self.spec.pytorch:
                self._require_agreement(self.spec.pytorch, given, details["trials"])
            first = details["mismatches"][0]
            name = list(self.spec.outputs.types)[int(first["output"].split()[-1])]
            place = place.replace(_DRAWN, first["trial"])
            text = "\n".join([_describe(first, name), place, *map(_in_keywords, details["notes"])])
            raise Finding("disagree", text, output=name, mismatches=details["mismatches"])
        return report

    def _own_trials(self) -> list[trials.Trial]:
        """What the library does not draw, since it sees neither layouts nor a kernel's masks."""
        planned: Sequence[trials.Trial] = trials.TRIALS
        if self.settings["value_range"] != (0, 0):
            planned = trials.trials_within(*self.settings["value_range"])
        arguments = self.candidate.arguments

        def is_needed(trial: trials.Trial) -> bool:
            if trial is trials.GIVEN:
                return all(map(trials.is_worth_trying, arguments.tensors.values()))
            if trial is trials.OPPOSED:
                return len(arguments.floats) > 1
            return trial.gradient != "dense" and bool(self.spec.outputs.incoming)

        return [trial for trial in planned if is_needed(trial)]

    def _draw(self, trial: trials.Trial) -> dict[str, torch.Tensor]:
        generator = torch.Generator().manual_seed(self.settings["seed"])
        values = self.candidate.arguments.draw(trial, generator)
        for name in self.spec.outputs.incoming:
            like = self.spec.arguments[calls.gradient_of(name)]
            gradient = trials.draw_gradient(like, trial.gradient, generator)
            values[calls.gradient_of(name)] = gradient.contiguous()
        return values

    def run(self) -> str:
        """Raises what it finds. Else it returns how closely the two agree."""
        if self.spec.pytorch:
            self._require_agreement(export.ideal(self.spec.pytorch), {}, 1)
        reports = []
        for configuration in self.candidate.configurations():
            reports.append(self._check({}, "dense", f"with {_DRAWN}{configuration}"))
            for trial in self._own_trials():
                gradient = (
                    f", and a {trial.gradient} gradient" if self.spec.outputs.incoming else ""
                )
                self._check(
                    self._draw(trial), trial.gradient, f"with {trial.name}{gradient}{configuration}"
                )
        for report in reports:
            if not report:
                raise Finding("inconclusive", "\n".join(report.details["notes"]))
        worst = max(report.details["worst_share"] or 0 for report in reports)
        return f"in {self.candidate.runs} runs, the largest error was {worst:.2f} of its bound"
