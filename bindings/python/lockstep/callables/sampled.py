"""The verdict on a spec that runs in PyTorch, with the bounds that worlds.py samples."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from lockstep.callables import attention, calls, trials
from lockstep.callables.calls import Finding
from lockstep.callables.worlds import Unsampled, Worlds, typical

# The bounds are sampled, so an error between one and this many of them settles nothing.
_DOUBTFUL_BOUNDS = 2
# A bound above this part of an element's size, or of the typical one's, tests nothing.
_LOOSEST_BOUND = 0.25
# What cancelling against 1 costs in f32, as in log(1 + exp(x)), and that times a small factor.
_ABSOLUTE_TOLERANCES = (1e-6, 1e-5)


class _Expected(NamedTuple):
    reference: torch.Tensor
    bound: torch.Tensor
    dtype: torch.dtype

    @property
    def shape(self) -> torch.Size:
        return self.reference.shape


@dataclass
class SampledCheck:
    candidate: calls.Candidate
    spec: Callable[..., Any]
    seed: int
    tolerance: tuple[float, float] | None
    allow_tf32: bool

    tested: dict[str, torch.Tensor] = field(default_factory=dict)  # each element, in some trial
    types: set[torch.dtype] = field(default_factory=set)  # of the outputs
    doubt: Finding | None = None
    worst: float = 0  # the largest error, in bounds
    failed_by: float = math.inf  # the largest absolute error of the elements that disagreed

    def _expect(
        self, values: calls.Tensors, incoming: calls.Incoming, trial: trials.Trial
    ) -> calls.Outcome | None:
        """None if the trial is to be left out."""
        # Tensor cores that take 8 bits are a choice that the spec has to show.
        usual = [v.dtype for v in values.values() if v.is_floating_point() and v.dtype.itemsize > 1]
        narrowest = max(usual, key=lambda dtype: torch.finfo(dtype).eps, default=torch.float32)
        worlds = Worlds(narrowest, self.allow_tf32, self.seed)

        def keep(tensor: torch.Tensor) -> _Expected:
            reference, bound = worlds.estimate(tensor)
            return _Expected(reference.cpu(), bound.cpu(), tensor.dtype)

        try:
            with sdpa_kernel(SDPBackend.MATH):
                spec = attention.written_out(self.spec, recomputes=True)
                outcome = calls.call(spec, self.candidate.arguments, values, incoming, worlds, keep)
        except Unsampled as cause:
            raise Finding("inconclusive", f"the spec has no bounds, since {cause}") from None
        return None if trial.is_degenerate and worlds.has_made_nan else outcome

    def _compare(self, name: str, got: torch.Tensor, expected: _Expected, place: str) -> None:
        reference, bound, dtype = expected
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
            return
        index = [int(i) for i in torch.unravel_index(error.argmax(), error.shape)]
        actual, wanted, allowed = (each[tuple(index)].item() for each in (got, reference, bound))
        text = (
            f"{name} differs in {int((error > 1).sum())} of {error.numel()} elements. "
            f"At {index} it is {actual:.8g}, and should be {wanted:.8g} ± {allowed:.2g}"
        )
        if math.isnan(actual):
            text += f"\n{trials.WHERE_NANS_LIE}"
        if worst > _DOUBTFUL_BOUNDS or self.tolerance:
            self.failed_by = float((got.double() - reference.double())[error > 1].abs().max())
            raise Finding("disagree", text, output=name, index=index)
        text += f"\nThat is too near a sampled bound to tell\n{place}"
        self.doubt = self.doubt or Finding("inconclusive", text)

    def _run_trial(self, trial: trials.Trial, seed: int) -> None:
        values = self.candidate.arguments.draw(trial, torch.Generator().manual_seed(seed))
        expected = self._expect(values, calls.drawn_gradients(trial.gradient, ~seed), trial)
        if expected is None:
            return
        self.types |= {expected.values[name].dtype for name in calls.Outputs.of(expected).types}
        for configuration in self.candidate.configurations():
            gradient = f", and a {trial.gradient} gradient" if expected.incoming else ""
            place = f"with {trial.name}{gradient}{configuration}"
            with calls.placed(place):
                incoming = calls.drawn_gradients(trial.gradient, ~seed)
                outputs = self.candidate.run(values, incoming, calls.Outputs.of(expected))
                for name, got in outputs.items():
                    self._compare(name, got, expected.values[name], place)

    def run(self, planned: Sequence[trials.Trial]) -> str:
        """Raises what it finds. Else it returns how closely the two agree."""
        given = self.candidate.arguments.tensors.values()
        for number, trial in enumerate(planned):
            if trial is not trials.GIVEN or all(map(trials.is_worth_trying, given)):
                self._run_trial(trial, self.seed * len(trials.TRIALS) + number)
        if self.doubt:
            raise self.doubt
        if not any(tested.numel() for tested in self.tested.values()):
            raise Finding("inconclusive", "the spec gives no element, so nothing was compared")
        for name, tested in self.tested.items():
            if untested := int((~tested).sum()):
                text = f"{untested} elements of {name} were NaN or had a loose bound in every trial"
                raise Finding("inconclusive", text)
        return f"in {self.candidate.runs} runs, the largest error was {self.worst:.2f} of its bound"

    def advice_on(self, finding: Finding, planned: Sequence[trials.Trial]) -> str:
        """A line for the report, if the errors are tiny and a tolerance passes every trial."""
        if finding.verdict != "disagree" or self.tolerance:
            return ""
        steps = [torch.finfo(dtype).eps for dtype in self.types if dtype.is_floating_point]
        for atol in _ABSOLUTE_TOLERANCES:
            if self.failed_by <= atol:
                rtol = max(atol, 10.0 ** math.ceil(math.log10(max(steps, default=atol))))
                again = SampledCheck(
                    self.candidate, self.spec, self.seed, (atol, rtol), self.allow_tf32
                )
                with contextlib.suppress(Finding):
                    again.run(planned)
                    return (
                        "\nthe kernel is accurate only in absolute terms: "
                        f"it passes with atol={atol:g}, rtol={rtol:g}"
                    )
        return ""
