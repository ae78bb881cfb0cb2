"""The arrays that the native module cannot read or make by itself."""

import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from lockstep._native import Buffer
from lockstep.errors import ArgumentError

_CUDA, _LEGACY_DEFAULT_STREAM = 2, 1


def narrow_float_name(mlir_type: str) -> str | None:
    """The name that ml_dtypes and PyTorch share for an element type that NumPy lacks."""
    found = re.search(r"bf16|f8(E\w+)", mlir_type)
    if found is None:
        return None
    return f"float8_{found[1].lower()}" if found[1] else "bfloat16"


def adapt(value: Any, index: int, mlir_type: str, written: bool) -> Any:
    """Something that the native module can read, with no copy where that is possible."""
    if hasattr(value, "resolve_conj") and not written:
        value = value.resolve_conj().resolve_neg()
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        value = value.detach() if hasattr(value, "detach") else value
        on_gpu = value.__dlpack_device__()[0] == _CUDA
        if hasattr(type(value), "__dlpack_c_exchange_api__") and hasattr(value, "resolve_conj"):
            return value
        return value.__dlpack__(stream=_LEGACY_DEFAULT_STREAM) if on_gpu else value.__dlpack__()

    problem = f"argument {index} has type {mlir_type}, and got "
    if not isinstance(value, np.ndarray):
        raise ArgumentError(f"{problem}a {type(value).__name__}, which is no array")
    if written and not value.flags.writeable:
        raise ArgumentError(f"{problem}a read-only array, which the function writes")
    if value.dtype.name == narrow_float_name(mlir_type):
        return value.view(f"u{value.itemsize}")
    if value.dtype.kind not in "biufc" or value.dtype.name.startswith(("float8", "float128")):
        raise ArgumentError(f"{problem}an array of {value.dtype}")
    if written:
        raise ArgumentError(f"{problem}an array whose layout cannot be written in place")
    return np.array(value, dtype=value.dtype.newbyteorder("="), order="C")


def to_numpy(buffer: Buffer, mlir_type: str) -> Any:
    array = np.asarray(memoryview(buffer))
    name = narrow_float_name(mlir_type)
    if name is None:
        return array
    try:
        import ml_dtypes
    except ImportError as missing:
        raise ImportError(f"NumPy needs ml_dtypes for {name}: pip install ml_dtypes") from missing
    return array.view(getattr(ml_dtypes, name))


def present(buffer: Buffer, mlir_type: str, example: Any) -> Any:
    """A result, as the same kind of array as `example`."""
    if example is None or isinstance(example, np.ndarray):
        return to_numpy(buffer, mlir_type)
    if hasattr(example, "__array_namespace__"):
        return example.__array_namespace__().from_dlpack(buffer)
    for kind in type(example).__mro__:
        package = sys.modules.get(kind.__module__.partition(".")[0])
        if package is not None and hasattr(package, "from_dlpack"):
            array, name = package.from_dlpack(buffer), narrow_float_name(mlir_type)
            return array.view(getattr(package, name)) if name else array
    return buffer if buffer.__dlpack_device__()[0] == _CUDA else to_numpy(buffer, mlir_type)


def host_callback(function: Callable[..., Any]) -> Callable[[list[Buffer], list[Buffer]], None]:
    """The function gets copies, since it may keep them, and what it changes is copied back."""

    def call(arguments: list[Buffer], results: list[Buffer]) -> None:
        views = [to_numpy(buffer, buffer.element_type()) for buffer in arguments]
        copies = [view.copy() for view in views]
        answer = function(*copies)
        for view, copy in zip(views, copies, strict=True):
            if view.tobytes() != copy.tobytes():
                view[...] = copy
        answers = (answer,) * len(results) if len(results) < 2 else answer
        for buffer, value in zip(results, answers, strict=True):
            if value is None:
                raise TypeError(f"{function} returned None where the module needs a value")
            to_numpy(buffer, buffer.element_type())[...] = value

    return call
