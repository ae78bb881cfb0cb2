"""Compiling and calling."""

import ctypes
import functools
import os
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from lockstep import _native, arrays
from lockstep.options import Options, Source, extensions, native_settings, read_source


class Parameter(NamedTuple):
    """An argument or a result."""

    kind: str  # "scalar", "tensor" or "memref"
    type: str
    element: str  # as it is stored: "i64" for an index
    shape: tuple[int, ...] | None  # -1 for a dynamic size; None if it is unranked
    written: bool


class Launch(NamedTuple):
    strategy: str
    kernel: str
    line: int
    extents: tuple[int, ...]
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_bytes: int


class Site(NamedTuple):
    """A launch, as expressions of the arguments' sizes."""

    strategy: str
    kernel: str
    line: int
    extents: tuple[str, ...]
    grid: tuple[str, ...]
    block: tuple[str, ...]
    shared_bytes: str
    condition: str | None


@functools.cache
def _stand_in_for_mlir() -> None:
    """A plugin asks for MLIR by the system's name, and must get the one that the wheel carries."""
    folder = Path(__file__).parent / "lib"
    for alias in (*folder.glob("libMLIR.so.*"), *folder.glob("libLLVM.so.*")):
        ctypes.CDLL(str(alias))


class Kernel(_native.Program):
    """A function of a module, on a backend. Unlike `compile`, this waits for the first call to
    compile, so it can plan for a backend whose device is missing.

    A call takes arrays and numbers, and returns None, one result or a tuple. Threads may share a
    kernel, and then take turns.
    """

    _adapt = staticmethod(arrays.adapt)
    _present = staticmethod(arrays.present)
    _fallback = "ref"

    def __init__(
        self, module: Source, backend: str | None = None, **options: Unpack[Options]
    ) -> None:
        settings = native_settings(options)
        if extensions(options) or os.environ.get("LOCKSTEP_PLUGIN_PATH"):
            _stand_in_for_mlir()
        for extension in extensions(options):
            self._extend(*extension)
        for symbol, function in options.get("callbacks", {}).items():
            self._define(symbol, arrays.host_callback(function))
        source, name = read_source(module)
        self._recipe = (source, backend, options)
        self.name, self.backend, arguments, results = self._open(
            source=source, name=name, backend=backend, fallback=self._fallback, **settings
        )
        self.arguments = [Parameter(*fields) for fields in arguments]
        self.results = [Parameter(*fields) for fields in results]

    def plan(self, *arguments: Any) -> list[Launch]:
        """The launches that this call would make. It reads only shapes and scalars."""
        return [Launch(*fields) for fields in self._plan(*arguments)]

    def sites(self) -> list[Site]:
        """The launches for any sizes."""
        return [Site(*fields) for fields in self._sites()]

    def result_shapes(self, *arguments: Any) -> list[tuple[int, ...]]:
        return self._result_shapes(*arguments)

    def emit(self, format: str = "ir") -> str:
        """The lowered module ("ir"), or the kernels' "ptx"."""
        return self._emit(format)

    def trim(self) -> None:
        """Gives back the GPU memory that this kernel keeps for its later calls."""
        self._trim()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the module's text and the options, as for another process."""
        source, backend, options = self._recipe
        return functools.partial(type(self), source, backend, **options), ()

    def __repr__(self) -> str:
        arguments = ", ".join(argument.type for argument in self.arguments)
        return f"<lockstep.Kernel @{self.name}({arguments}) on {self.backend}>"


def compile(module: Source, backend: str | None = None, **options: Unpack[Options]) -> Kernel:
    """Compiles for `backend`: by default cuda where it can be used, and else ref."""
    kernel = Kernel(module, backend, **options)
    kernel._compile()
    return kernel
