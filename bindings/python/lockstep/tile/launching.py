"""cuTile's own front end writes a kernel's bytecode, and the library takes it from there."""

import contextlib
import importlib.util
import io
import os
import shutil
import sys
import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cuda.tile as ct
import numpy as np
from cuda.tile import compilation

from lockstep import _native, cuda_streams
from lockstep.autotuning import Tuning
from lockstep.errors import ArgumentError, KernelFault
from lockstep.options import Sizes
from lockstep.ptx import Fault, Listener, Party, describe, view_of
from lockstep.tile.arguments import Arguments
from lockstep.tile.tuning import steered_searches

BYTECODE_VERSION = "13.5"


@dataclass
class Simulation(Tuning):
    """The settings of the launches inside `simulate`, and what they leave behind."""

    find_faults: bool = True
    thread_order: int = 0  # any but 0 varies undetermined padding, and the order of blocks
    launches: list[str] = field(default_factory=list)  # the kernels' names
    notes: list[str] = field(default_factory=list)
    faults: list[KernelFault] = field(default_factory=list)  # also those that were caught
    uses_tile: bool = False


_simulations: list[tuple[Simulation, str]] = []  # each with its backend
_programs: weakref.WeakKeyDictionary[Any, dict[Any, Any]] = weakref.WeakKeyDictionary()
_compiling = threading.Lock()


def _require_kernel(kernel: Any) -> None:
    if not isinstance(kernel, ct.kernel):
        name = getattr(kernel, "__name__", type(kernel).__name__)
        raise ArgumentError(f"{name} is no kernel: that is a function under @ct.kernel")


def _export(kernel: Any, arguments: Arguments, version: str) -> bytes:
    bytecode = io.BytesIO()
    needs_target = version in ("13.1", "13.2")
    compilation.export_kernel(
        kernel,
        [arguments.signature.with_symbol(kernel._pyfunc.__name__)],
        bytecode,
        output_format="tileir_bytecode",
        gpu_code="sm_100" if needs_target else None,
        bytecode_version=version,
    )
    return bytecode.getvalue()


def export(kernel: Any, args: Sequence[Any], version: str = BYTECODE_VERSION) -> bytes:
    """The kernel's bytecode for arguments like these, as the command reads it from a .tileirbc."""
    _require_kernel(kernel)
    return _export(kernel, Arguments(kernel, args), version)


def _offer_packaged_tileiras() -> None:
    nvidia = importlib.util.find_spec("nvidia")
    for folder in (nvidia and nvidia.submodule_search_locations) or ():
        program = Path(folder, "cu13/bin/tileiras")
        if program.exists() and not shutil.which("tileiras"):
            os.environ.setdefault("LOCKSTEP_TILEIRAS", str(program))


def _compile(kernel: Any, arguments: Arguments, backend: str, find_faults: bool) -> Any:
    """The program, and whether it may write each argument."""
    likes = tuple(
        (name, view.code, view.bits if view.shape else 0) for name, view, _ in arguments.entry
    )
    key = (repr(arguments.signature.parameters), likes, backend, find_faults)
    with _compiling:
        known = _programs.setdefault(kernel, {})
        if key not in known:
            uses_tileiras = backend == "tileiras"
            if uses_tileiras:
                _offer_packaged_tileiras()
            program = _native.Program()
            written = program._open_tile(
                _export(kernel, arguments, BYTECODE_VERSION),
                kernel._pyfunc.__name__,
                "cuda" if uses_tileiras else backend,
                likes,
                find_faults,
                uses_tileiras,
            )
            known[key] = program, written
        return known[key]


def _read_grid(grid: Sizes) -> list[np.ndarray[Any, Any]]:
    sizes = tuple(grid) if isinstance(grid, Sequence) else (grid,)
    if not 1 <= len(sizes) <= 3 or not all(hasattr(n, "__index__") and n >= 0 for n in sizes):
        raise ArgumentError(f"a grid has 1 to 3 sizes, which are integers from 0 up, not {grid}")
    return [np.array(size, "int64") for size in (*sizes, 1, 1)[:3]]


def _explain(error: KernelFault, faults: list[Fault]) -> None:
    """A fault that ends the launch comes only as a message, which begins with its place."""
    if not faults:
        file = str(error).partition(f":{error.line}:")[0]
        nowhere = (-1, -1, -1)
        party = Party(file, error.line, 0, "", nowhere, nowhere, 0)
        faults = [Fault(error.kind, 1, str(error), "", "", (party,))]
    error.faults = tuple(faults)
    error.args = ("\n".join(map(describe, faults)),)


def launch(
    grid: Sizes,
    kernel: Any,
    args: Sequence[Any],
    *,
    backend: str | None = None,
    find_faults: bool | None = None,
) -> list[str]:
    """As cuda.tile.launch, without the stream. It has finished on return, and gives any notes.

    A fault raises KernelFault. `backend` is "ref", "interp", "sim", "cuda" or "tileiras". Without
    `find_faults`, races are not looked for, and the blocks are spread over threads. The defaults
    are those of the enclosing `simulate`, and else "ref" and True.
    """
    _require_kernel(kernel)
    settings, usual = _simulations[-1] if _simulations else (Simulation(), "ref")
    sizes = _read_grid(grid)
    arguments = Arguments(kernel, args)
    watches = settings.find_faults if find_faults is None else find_faults
    program, written = _compile(kernel, arguments, backend or usual, watches)
    for argument, is_written in zip(arguments.entry, written, strict=True):
        if is_written and not argument.is_writeable:
            raise ArgumentError(f"{argument.name} is read-only, and the kernel may write it")
    views = (*(argument.view for argument in arguments.entry), *map(view_of, sizes))
    listener = Listener()
    settings.launches.append(kernel._pyfunc.__name__)
    settings.uses_tile = True
    try:
        program._launch_tile(views, settings.thread_order, listener)
    except KernelFault as error:
        _explain(error, listener.faults)
        settings.faults.append(error)
        raise
    settings.notes += listener.notes
    return listener.notes


def _launch_on_stream(stream: Any, grid: Sizes, kernel: Any, args: Any, **hints: Any) -> None:
    cuda_streams.note_launch_on(stream)
    launch(grid, kernel, args)


@contextlib.contextmanager
def redirected(simulation: Any, backend: str = "ref") -> Iterator[None]:
    """Makes ct.launch and ct.tune ours. `simulation` has the fields of a Simulation."""
    with contextlib.ExitStack() as undo:
        undo.callback(setattr, ct, "launch", ct.launch)
        ct.launch = _launch_on_stream
        _simulations.append((simulation, backend))
        undo.callback(_simulations.pop)
        undo.enter_context(steered_searches(simulation, launch))
        if torch := sys.modules.get("torch"):
            from lockstep.cuda_stand_in import replaced

            current_stream = cuda_streams.stand_ins()["current_stream"]
            undo.enter_context(replaced(torch.cuda, "current_stream", current_stream))
        yield


@contextlib.contextmanager
def simulate(backend: str = "ref", *, find_faults: bool = True) -> Iterator[Simulation]:
    """Inside, code that calls cuda.tile.launch runs unedited. If PyTorch has been imported, what it
    would put on a GPU stays on the CPU."""
    simulation = Simulation(find_faults=find_faults)
    with contextlib.ExitStack() as undo:
        undo.enter_context(redirected(simulation, backend))
        if "torch" in sys.modules:
            from lockstep import cuda_stand_in

            undo.enter_context(cuda_stand_in.cpu_as_cuda())
            undo.enter_context(cuda_stand_in.poisoned_allocations())
        yield simulation
