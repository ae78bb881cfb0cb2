"""Has cuda.tile.tune run each configuration once, and lets a check say which of them wins.

This replaces parts of `exhaustive_search`, since callers have often imported the function itself.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

from cuda.tile.tune import Measurement, TuningResult, _tune

from lockstep.autotuning import Tuning
from lockstep.errors import KernelFault


@contextlib.contextmanager
def steered_searches(tuning: Tuning, launch: Callable[..., Any]) -> Iterator[None]:
    @dataclass
    class Configuration:
        config: Any
        grid: Any
        kernel: Any
        get_args: Callable[[], Any]
        flush_l2: bool
        fault: KernelFault | None = None

        def warmup(self, *_: Any) -> None:
            """The search drops a configuration that raises here, so a fault has to wait."""
            try:
                launch(self.grid, self.kernel, self.get_args())
            except KernelFault as fault:
                fault.args = (f"{fault}\nwith the autotuner's configuration {self.config}",)
                self.fault = fault

        def run_benchmark(self, *_: Any) -> None:
            """Nothing is timed."""

        def converged(self) -> bool:
            return True

        def to_measurement(self) -> Any:
            if self.fault:
                raise self.fault
            return Measurement(config=self.config, mean_us=1.0, num_samples=1, error_margin_us=0.0)

    def choose(best: Any, successes: Any, failures: Any) -> Any:
        tuning.choices = max(tuning.choices, len(successes))
        chosen = successes[tuning.choice % len(successes)]
        return TuningResult(best=chosen, successes=successes, failures=failures)

    with mock.patch.multiple(_tune, _TimingCandidate=Configuration, TuningResult=choose):
        yield
