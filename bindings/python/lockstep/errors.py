"""An exception for each kind of status."""

from typing import Any


class Error(Exception):
    """The message begins with the place in the module, where there is one; `line` is then not 0."""

    line: int = 0


class ArgumentError(Error, ValueError):
    """A wrong count, type or shape, or a bad option."""


class CompileError(Error):
    """The module does not parse, or cannot be lowered."""


class Unavailable(Error):
    """The backend lacks its driver, its device or its library."""


class KernelFault(Error):
    """The module's code did something undefined; `kind` is "out-of-bounds" or the like."""

    kind: str = ""
    faults: tuple[Any, ...] = ()  # from a kernel in PTX: each `lockstep.ptx.Fault`


class Disagreement(Error):
    """Under `verify`, a call's results differ from the reference's. The message is the report."""


class OutOfMemory(Error, MemoryError):
    pass


_BY_STATUS: dict[int, type[Error]] = {
    1: ArgumentError,
    2: CompileError,
    3: ArgumentError,
    4: CompileError,
    5: CompileError,
    6: Unavailable,
    7: Unavailable,
    8: OutOfMemory,
    9: KernelFault,
    11: Disagreement,
}


def from_status(status: int, message: str, line: int, fault: str) -> Error:
    error = _BY_STATUS.get(status, Error)(message)
    error.line = line
    if isinstance(error, KernelFault):
        error.kind = fault
    return error
