"""The differential test."""

import inspect
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Unpack

from lockstep.errors import ArgumentError
from lockstep.kernel import Kernel
from lockstep.options import Options, PathLike, Source, read_source


@dataclass(frozen=True)
class Report:
    """True only if the verdict is "agree". `details` is what `lockstep check --json` prints."""

    verdict: Literal["agree", "disagree", "fault", "inconclusive"]
    reference: str
    candidate: str
    independent: bool
    text: str = field(repr=False)
    details: dict[str, Any] = field(repr=False)

    def __bool__(self) -> bool:
        return self.verdict == "agree"

    def __str__(self) -> str:
        return self.text

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.text)  # in a notebook


class _Candidate(Kernel):
    _fallback = "sim"


def _spelled(shape: str | Sequence[int | str] | None) -> str:
    if shape is None:
        return "_"
    return shape if isinstance(shape, str) else "x".join(map(str, shape))


def check(
    module: Source,
    *,
    against: Source = None,
    backend: str | None = None,
    inputs: Sequence[Any] = (),
    shapes: Sequence[str | Sequence[int | str] | None] = (),
    assume: str | Sequence[str] = (),
    seed: int = 0,
    trials: int = 0,
    value_range: tuple[float, float] = (0, 0),
    special_values: bool = False,
    exact: bool = False,
    atol: float | None = None,
    rtol: float | None = None,
    repro: PathLike | None = None,
    budget: float = 0,
    in_place: bool = False,
    poison_unread: bool = False,
    like: Sequence[Any] | None = None,
    may_overwrite: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Holds `backend` (by default cuda where it can be used, and else sim) against the reference.

    The keywords are the flags of `lockstep check`. None skips an input or a shape.

    With `like`, it holds a callable on tensors, such as a Triton op, against a PyTorch function, on
    tensors of those shapes, types and strides; see docs/triton.md.
    """
    if like is not None:
        from lockstep.functions import check_function

        allow_tf32 = options.pop("allow_tf32", False)
        for_modules = (backend, inputs, shapes, assume, trials, special_values, exact, repro)
        if options or any((*for_modules, budget, in_place, poison_unread)):
            raise ArgumentError(
                "`like` goes only with seed, value_range, atol, rtol, allow_tf32 and may_overwrite"
            )
        return check_function(
            module,
            against,
            like,
            seed=seed,
            value_range=value_range,
            atol=atol,
            rtol=rtol,
            allow_tf32=allow_tf32,
            may_overwrite=may_overwrite,
        )
    if inspect.isroutine(module) or inspect.isroutine(against):
        raise ArgumentError("to check a function, give example arguments as like=(x, ...)")
    spec, spec_name = (None, "") if against is None else read_source(against)
    details = json.loads(
        _Candidate(module, backend, **options)._check(
            spec=spec,
            spec_name=spec_name,
            inputs=tuple(inputs),
            shapes=tuple(map(_spelled, shapes)),
            assume=(assume,) if isinstance(assume, str) else tuple(assume),
            seed=seed,
            trials=trials,
            value_range=value_range,
            special_values=special_values,
            exact=exact,
            has_tolerance=atol is not None or rtol is not None,
            atol=atol or 0.0,
            rtol=rtol or 0.0,
            repro=None if repro is None else os.fspath(repro),
            budget=budget,
            in_place=in_place,
            poison_unread=poison_unread,
        )
    )
    keys = ("verdict", "reference", "candidate", "independent", "text")
    return Report(**{key: details[key] for key in keys}, details=details)
