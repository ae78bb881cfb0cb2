"""The differential test."""

import inspect
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Unpack

import numpy as np

from lockstep.errors import ArgumentError
from lockstep.kernel import Kernel
from lockstep.options import Options, PathLike, Source, native_settings, read_source
from lockstep.ptx import view_of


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


class _PtxCandidate(_Candidate):
    """Its signature is the spec's, with a buffer for each result; or else that of the inputs."""

    def __init__(
        self,
        module: Source,
        backend: str | None,
        options: Options,
        *,
        against: Source,
        params: str | None,
        shapes: Sequence[Any],
        inputs: Sequence[Any],
    ) -> None:
        if options.get("pipeline") or options.get("transform"):
            raise ArgumentError("MLIR's passes cannot take PTX")
        if against is None and params is not None:
            raise ArgumentError("params goes with a spec; without one, give inputs")
        grid = options.pop("grid", None)
        if isinstance(grid, Sequence) and not isinstance(grid, str):
            grid = ",".join(map(str, grid))
        like = tuple(map(_like, inputs)) if against is None else ()
        spec = (None, b"") if against is None else read_source(against)
        expressions = None if grid is None else str(grid)
        self._launch: dict[str, Any] = {
            "ptx": (expressions, params, tuple(map(_spelled, shapes)), like, *spec),
            # With zeros, the kernel's own directives hold.
            **{name: (0, 0, 0) for name in ("grid", "block", "cluster") if name not in options},
        }
        super().__init__(module, backend, **options)

    def _open(self, **settings: Any) -> Any:
        return super()._open(**settings | self._launch)


def _like(given: Any) -> Any:
    """Only an input's type and shape count. An integer takes its parameter's type."""
    if given is None or isinstance(given, int | np.integer):
        return None
    if isinstance(given, float | np.floating | np.ndarray):
        return view_of(np.empty_like(given))
    return view_of(given)


# A byte order mark, blanks and comments may come first.
_START_OF_PTX = re.compile(rb"(?s)(?:\xef\xbb\xbf|\s|//[^\r\n]*|/\*.*?\*/)*+\.version")


def _is_ptx(module: Source) -> bool:
    """A file by its name, and text by its first directive."""
    if not isinstance(module, str | bytes | os.PathLike):
        return False
    text = os.fsencode(module)
    return text[-4:].lower().endswith((b".ptx", b".cu")) or _START_OF_PTX.match(text) is not None


_SWITCHES = ("special_values", "exact", "in_place", "poison_unread")
_DEFAULTS = {"assume": (), "trials": 0, "repro": None, "budget": 0} | dict.fromkeys(
    _SWITCHES, False
)


def _spelled(shape: str | Sequence[int | str] | None) -> str:
    if shape is None:
        return "_"
    return shape if isinstance(shape, str) else "x".join(map(str, shape))


def check_kernel(
    kernel: Kernel,
    against: Source,
    *,
    inputs: Sequence[Any],
    shapes: Sequence[str | Sequence[int | str] | None],
    atol: float | None,
    rtol: float | None,
    **settings: Any,
) -> Report:
    """`check`, of a kernel that is already open."""
    spec, spec_name = (None, b"") if against is None else read_source(against)
    answer = kernel._check(
        spec=spec,
        spec_name=spec_name,
        inputs=tuple(inputs),
        shapes=tuple(map(_spelled, shapes)),
        has_tolerance=atol is not None or rtol is not None,
        atol=atol or 0.0,
        rtol=rtol or 0.0,
        **_DEFAULTS | settings,
    )
    details = json.loads(answer)
    keys = ("verdict", "reference", "candidate", "independent", "text")
    return Report(**{key: details[key] for key in keys}, details=details)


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
    poison_unread: bool | None = None,
    params: str | None = None,
    like: Sequence[Any] | None = None,
    may_overwrite: bool = False,
    huge_strides: bool = False,
    bounds: Literal["derived", "sampled"] | None = None,
    **options: Unpack[Options],
) -> Report:
    """Holds `backend` (by default cuda where it can be used, and else sim) against the reference.

    The keywords are the flags of `lockstep check`. None skips an input or a shape. The module may
    be PTX or a .cu file, and then `params` and `grid` say how to launch it; see docs/ptx.md.

    With `like`, it holds a callable on tensors, such as a Triton op, against a PyTorch function, on
    tensors of those shapes, types and strides; see docs/triton.md.
    """
    if like is not None:
        from lockstep.callables.check import CallableCheck

        native_settings(options)  # which refuses a misspelt keyword
        allow_tf32 = options.pop("allow_tf32", False)
        if any((inputs, shapes, assume, trials, special_values, exact, repro, budget, in_place)):
            raise ArgumentError(
                "`like` does not go with inputs, shapes, assume, trials, special_values, exact, "
                "repro, budget or in_place"
            )
        if params is not None or (not callable(module) and _is_ptx(module)):
            raise ArgumentError("with `like`, launch PTX from a function, by lockstep.ptx.Kernel")
        if not callable(module):
            options |= {"allow_tf32": allow_tf32, "find_faults": True}
            module = _Candidate(module, backend, **options)
        elif backend or options:
            raise ArgumentError(f"{next(iter(options), 'backend')} is for a module, not a callable")
        return CallableCheck(
            seed=seed,
            value_range=value_range,
            atol=atol,
            rtol=rtol,
            allow_tf32=allow_tf32,
            may_overwrite=may_overwrite,
            poison_unread=poison_unread is not False,
            huge_strides=huge_strides,
            bounds=bounds,
        ).run(module, against, like)
    if inspect.isroutine(module) or inspect.isroutine(against):
        raise ArgumentError("to check a function, give example arguments as like=(x, ...)")
    if may_overwrite or huge_strides or bounds:
        raise ArgumentError("may_overwrite, huge_strides and bounds go only with `like`")
    candidate: Kernel
    if _is_ptx(module):
        candidate = _PtxCandidate(
            module, backend, options, against=against, params=params, shapes=shapes, inputs=inputs
        )
        if against is None:  # there is nothing to draw from, so None is a null pointer
            inputs = [0 if given is None else given for given in inputs]
    elif params is not None:
        raise ArgumentError("params is for a kernel in PTX")
    else:
        candidate = _Candidate(module, backend, **options)
    return check_kernel(
        candidate,
        against,
        inputs=inputs,
        shapes=shapes,
        assume=(assume,) if isinstance(assume, str) else tuple(assume),
        seed=seed,
        trials=trials,
        value_range=value_range,
        special_values=special_values,
        exact=exact,
        atol=atol,
        rtol=rtol,
        repro=None if repro is None else os.fsencode(repro),
        budget=budget,
        in_place=in_place,
        poison_unread=bool(poison_unread),
    )
