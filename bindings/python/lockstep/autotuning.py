"""Has Triton's autotuners run every configuration, and lets a check say which of them wins."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from lockstep.errors import KernelFault


@dataclass(kw_only=True)
class Tuning:
    choice: int = 0  # an autotuner picks the configuration of this number, of those that ran
    choices: int = 1  # the most that an autotuner had
    # For each autotuner and key, the configurations that ran. Its own cache must not learn here.
    _tuned: dict[Any, dict[Any, Any]] = field(default_factory=dict, repr=False)


def run_once(call: Callable[[], Any], quantiles: Sequence[float] = (), **_: Any) -> Any:
    """Stands in for timing."""
    call()
    return [1.0] * len(quantiles) if quantiles else 1.0


@contextlib.contextmanager
def steered_autotuners(current: Callable[[], Tuning]) -> Iterator[None]:
    """Each configuration runs once, on the real arguments, as it does while it is timed."""
    from triton.runtime.autotuner import Autotuner

    from lockstep.cuda_stand_in import replaced

    run = Autotuner.run

    def steered(tuner: Any, *arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        tuning, ran = current(), []
        fitting = tuning._tuned.setdefault(tuner, {})
        cache = {key: each[tuning.choice % len(each)] for key, each in fitting.items()}

        def bench(*arguments: Any, config: Any, **keywords: Any) -> list[float]:
            __tracebackhide__ = True
            try:
                times = type(tuner)._bench(tuner, *arguments, config=config, **keywords)
            except KernelFault as fault:
                fault.args = (f"{fault}\nwith the autotuner's configuration {config}",)
                raise
            if times[0] == float("inf"):  # it does not fit the GPU
                return list(times)
            ran.append(config)
            return [float(abs(len(ran) - 1 - tuning.choice))]

        own = {"cache": cache, "cache_results": False, "do_bench": run_once, "_bench": bench}
        with contextlib.ExitStack() as undo:
            for name, value in own.items():
                undo.enter_context(replaced(tuner, name, value))
            result = run(tuner, *arguments, **keywords)
        if ran:
            fitting.update(dict.fromkeys(cache.keys() - fitting.keys(), ran))
            tuning.choices = max(tuning.choices, len(ran))
        return result

    with replaced(Autotuner, "run", steered):
        yield
