"""Runs unedited Triton code on CPU tensors: Triton compiles for an H100, and the model runs that.

This stands in for Triton's driver, whose interface is not stable; docs/triton.md has the versions.
"""

import contextlib
import hashlib
import inspect
import math
import os
import re
import threading
import types
import weakref
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import get_ptxas
from triton.compiler import ASTSource, CompiledKernel
from triton.runtime import _allocation
from triton.runtime.jit import DependenciesFinder, JITCallable

from lockstep import cuda_stand_in, ptx
from lockstep.autotuning import Tuning, run_once, steered_autotuners
from lockstep.errors import ArgumentError, KernelFault, Unavailable
from lockstep.profile import Profile

_WARP = 32
_MOST_THREADS = 1024
_MOST_REGISTERS = 255  # of a thread
_DEVICE = 64  # Triton keeps what it compiles by device, so this must be no real one


@dataclass
class Simulation(Tuning):
    """The settings of one `simulate`, and what has happened under it."""

    find_faults: bool = True
    thread_order: int = 0
    profile: bool = False
    profiles: list[Profile] = field(default_factory=list)  # with `profile`, of each launch
    launches: list[str] = field(default_factory=list)  # the kernels' names
    notes: list[str] = field(default_factory=list)
    faults: list[KernelFault] = field(default_factory=list)  # also those that were caught
    uses_tile: bool = False  # a check has cuTile's launches share this
    uses_tf32: bool = False
    sums_in_13_bits: bool = False  # as wgmma does on 8-bit floats
    # What the last launch wrote, if it lets the next one start early, and the tensors there.
    _pending: tuple[Sequence[range], Any] = field(default=((), None), repr=False)
    # A kernel may get their addresses as numbers, or in a table.
    _addressed: MutableMapping[int, Any] = field(
        default_factory=weakref.WeakValueDictionary, repr=False
    )


_simulations: list[Simulation] = []
_turn = threading.RLock()

# ---- Launches ----


def _scalar(kind: str, value: Any) -> Any:
    if kind == "bf16":
        return np.int16(torch.tensor(value, dtype=torch.bfloat16).view(torch.int16).item())
    if kind.startswith("f"):
        with np.errstate(over="ignore"):
            return np.dtype(f"f{int(kind.lstrip('fp')) // 8}").type(value)
    return int(value)


def _pointee(value: Any) -> Any:
    """triton.reinterpret wraps a tensor."""
    while isinstance(value, triton.runtime.jit.TensorWrapper):
        value = value.base
    return value


def _descriptor(name: str, value: Any, layout: Any) -> Iterator[tuple[str, Any]]:
    if layout is None or layout["fp4_padded"] or layout.get("is_im2col"):
        raise Unavailable(f"the GPU model lacks the kind of tensor descriptor that {name} is")
    tensor_map = ptx.TensorMap(
        _pointee(value.base),
        layout["block_size"],
        swizzle_bytes=16 << layout["swizzle"] if layout["swizzle"] else 0,
        fills_with_nan=value.padding == "nan",
        rounds_to_tf32=getattr(value, "round_f32_to_tf32", False),
        shape=value.shape,
        strides=value.strides,
    )
    yield name, tensor_map
    yield from ((name, int(size)) for size in (*value.shape, *value.strides))


def _flatten(name: str, kind: Any, value: Any, layouts: Iterator[Any]) -> Iterator[tuple[str, Any]]:
    """The parameters in the PTX that one argument stands for."""
    if isinstance(kind, tuple):
        for index, (inner, item) in enumerate(zip(kind, value, strict=True)):
            yield from _flatten(f"{name}[{index}]", inner, item, layouts)
    elif kind.startswith("tensordesc"):
        yield from _descriptor(name, value, next(layouts, None))
    elif kind.startswith("*"):
        yield name, _pointee(value)
    elif kind != "constexpr":
        yield name, _scalar(kind, value)


def _scratch(programs: int, metadata: Any) -> Any:
    size, alignment = programs * metadata.global_scratch_size, metadata.global_scratch_align
    if not size:
        return None
    # As on a GPU, this fails unless the program has called triton.set_allocator.
    given = _allocation._allocator.get()(size, alignment, 0)
    if given.numel() * given.element_size() < size:
        raise ArgumentError(f"Triton's allocator was asked for {size} bytes, and gave fewer")
    # The CPU's allocator does not align as the GPU's does.
    room = np.full(size + alignment, 0xFF, np.uint8)
    return room[-room.ctypes.data % alignment :][:size]


class _Loaded:
    """What Triton takes for a function on the device."""

    def __init__(self, name: str, text: bytes) -> None:
        self.kernel = ptx.Kernel(text, name, f"the PTX of {name}")
        self.uses_tf32 = re.search(rb"mma\S*\.tf32", text) is not None
        self.sums_in_13_bits = re.search(rb"wgmma\S*\.e[45]m[32]", text) is not None
        self.launches_dependents = b"griddepcontrol.launch_dependents" in text


class _Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self.signature, self.metadata = source.signature, metadata

    def __call__(self, x: int, y: int, z: int, stream: int, loaded: _Loaded, *rest: Any) -> None:
        __tracebackhide__ = True
        _packed_metadata, _launch_metadata, _enter_hook, _exit_hook, *arguments = rest
        if not _simulations:
            raise Unavailable("this kernel was compiled under simulate(), and only runs there")
        if x * y * z == 0:
            return
        simulation, metadata = _simulations[-1], self.metadata
        layouts = iter(getattr(metadata, "tensordesc_meta", None) or ())
        parameters = [
            parameter
            for (name, kind), value in zip(self.signature.items(), arguments, strict=True)
            for parameter in _flatten(str(name), kind, value, layouts)
        ]
        parameters.append(("Triton's scratch", _scratch(x * y * z * metadata.num_ctas, metadata)))
        if len(parameters) < len(loaded.kernel.parameters):
            parameters.append(("the profiler's scratch", None))
        names, values = zip(*parameters, strict=True)
        others = {
            f"a tensor of shape {list(tensor.shape)} at {address:#x}": tensor
            for tensor in list(simulation._addressed.values())
            if (address := ptx.view_of(tensor).address)
        }
        simulation.launches.append(loaded.kernel.name)
        simulation.uses_tf32 |= loaded.uses_tf32
        simulation.sums_in_13_bits |= loaded.sums_in_13_bits
        pending = simulation._pending[0] if getattr(metadata, "launch_pdl", False) else ()
        written: list[range] = []
        simulation._pending = written, values if loaded.launches_dependents else None
        try:
            notes = loaded.kernel.launch(
                *values,
                grid=(x * metadata.num_ctas, y, z),
                block=_WARP * metadata.num_warps,
                cluster=metadata.num_ctas,
                shared_bytes=metadata.shared,
                names=names,
                others=others,
                written=written if loaded.launches_dependents else None,
                pending=pending,
                profile=simulation.profiles.append if simulation.profile else None,
                find_faults=simulation.find_faults,
                thread_order=simulation.thread_order,
            )
        except KernelFault as fault:
            fault.args = (self._explain(fault, (x, y, z)),)
            simulation.faults.append(fault)
            raise fault.with_traceback(None) from None
        simulation.notes += [note for note in notes if note not in simulation.notes]

    def _explain(self, error: KernelFault, grid: tuple[int, ...]) -> str:
        place = f"{error.kind} in {self.metadata.name}[{grid}]"
        if error.faults and error.faults[0].parties:
            x, y, z = error.faults[0].parties[0].block
            place += f", at program id {(x // self.metadata.num_ctas, y, z)}"
        return f"{place}\n{error}"


# ---- Triton's driver ----


def _keep_ptx(backend: Any = None, stages: Any = None, *_: Any) -> tuple[str, str]:
    """Makes the PTX itself the binary, so that ptxas never runs. Returns a key for the cache."""
    if stages:
        stages["cubin"] = lambda text, metadata: text.encode()
    return "lockstep", "lockstep"


def _load_binary(name: str, text: bytes, shared: int, device: int) -> tuple[Any, ...]:
    loaded = _Loaded(name, text)
    registers = spills = 0  # only ptxas knows
    return loaded, loaded, registers, spills, _MOST_THREADS


class _Driver:
    launcher_cls = _Launcher
    utils = types.SimpleNamespace(
        load_binary=_load_binary,
        unload_module=lambda module: None,
        get_device_properties=lambda device: {
            "max_shared_mem": cuda_stand_in.PROPERTIES.shared_memory_per_block_optin,
            "max_num_regs": cuda_stand_in.PROPERTIES.regs_per_multiprocessor,
            "multiprocessor_count": cuda_stand_in.PROPERTIES.multi_processor_count,
            "warpSize": _WARP,
        },
    )

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", 90, _WARP)

    def get_current_device(self) -> int:
        return _DEVICE

    def set_current_device(self, device: int) -> None:
        pass

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return cuda_stand_in.PROPERTIES.major, cuda_stand_in.PROPERTIES.minor

    def get_active_torch_device(self) -> Any:
        return cuda_stand_in.shown_cpu()

    def get_benchmarker(self) -> Callable[..., Any]:
        return run_once


# ---- Switching it on ----


def _noting_address(tensor: torch.Tensor) -> int:
    # Triton itself asks for each argument's address, which must not widen a later launch's reach.
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.is_cpu
    if is_plain and cuda_stand_in.is_called_by_user():
        _simulations[-1]._addressed[id(tensor)] = tensor
    return torch._C.TensorBase.data_ptr(tensor)


def _untimed(call: Callable[[], Any], *_: Any, quantiles: Sequence[float] = (), **__: Any) -> Any:
    """Stands in for do_bench. The model has no clock, so no claim about speed may pass."""
    call()
    return [math.nan] * len(quantiles) if quantiles else math.nan


@contextlib.contextmanager
def _owning_loaded_kernels() -> Iterator[None]:
    """Triton asks the driver of the moment to unload a kernel that dies, maybe long after this."""
    load = CompiledKernel._init_handles

    def load_and_own(kernel: Any) -> None:
        load(kernel)
        if isinstance(kernel.module, _Loaded):
            kernel._module_pid = None  # it unloads only what its own process loaded
            # Launchers divide by this to size a grid, so it is the most that ptxas could take.
            threads = _WARP * kernel.metadata.num_warps
            fitting = cuda_stand_in.PROPERTIES.regs_per_multiprocessor // threads
            kernel.n_regs = min(_MOST_REGISTERS, fitting)

    with cuda_stand_in.replaced(CompiledKernel, "_init_handles", load_and_own):
        yield


def _files_of(functions: Sequence[Any]) -> list[str]:
    """Of the functions under @triton.jit among these, and of all that they call."""
    found = [each for each in functions if isinstance(each, JITCallable)]

    def note(callee: Any) -> None:
        if not any(callee is each for each in found):
            found.append(callee)

    for function in found:  # which grows
        nonlocals = inspect.getclosurevars(function.fn).nonlocals
        finder = DependenciesFinder(function.__name__, function.__globals__, nonlocals, "")
        finder._update_hash = note
        finder.visit(function.parse())
    return [function.fn.__code__.co_filename for function in found]


@contextlib.contextmanager
def _caching_by_file() -> Iterator[None]:
    """Triton's cache knows a kernel and its helpers by their text, yet the PTX names their files.
    One that was moved or copied would be reported with the old path, and whatever stands there."""
    hash_text = ASTSource.hash

    def hash_with_file(source: Any) -> str:
        files = _files_of([source.fn, *source.constants.values()])
        return hashlib.sha256(ascii((hash_text(source), files)).encode()).hexdigest()

    with cuda_stand_in.replaced(ASTSource, "hash", hash_with_file):
        yield


@contextlib.contextmanager
def _as_triton_driver() -> Iterator[None]:
    if triton.knobs.runtime.interpret:
        raise Unavailable("simulate() needs Triton's compiler, so unset TRITON_INTERPRET")
    replaced = cuda_stand_in.replaced
    with (
        replaced(triton.runtime.driver, "_active", _Driver()),
        replaced(triton.knobs.runtime, "add_stages_inspection_hook", _keep_ptx),
        steered_autotuners(lambda: _simulations[-1]),
        replaced(triton.testing, "do_bench", _untimed),
        replaced(triton.testing, "do_bench_cudagraph", _untimed),
        _owning_loaded_kernels(),
        _caching_by_file(),
    ):
        yield


@contextlib.contextmanager
def simulate(
    *,
    find_faults: bool = True,
    thread_order: int = 0,
    choice: int = 0,
    as_cuda: bool = True,
    inductor: bool = False,
    profile: bool = False,
) -> Iterator[Simulation]:
    """Inside, Triton's kernels run on the GPU model, on CPU tensors. A fault raises KernelFault.

    Every configuration of an autotuner runs, and number `choice` gives the result. With `as_cuda`,
    torch.cuda describes an H100, and `device="cuda"` means the CPU. With `inductor`, torch.compile
    writes Triton kernels instead; since it traces PyTorch's functions, those stay as they are.
    With `profile`, the simulation's `profiles` has the model's counts for each launch.
    It holds for the whole process.
    """
    simulation = Simulation(find_faults, thread_order, profile, choice=choice)
    with _turn, contextlib.ExitStack() as undo:
        if not _simulations:
            undo.enter_context(_as_triton_driver())
        if inductor:
            from lockstep.inductor import writing_triton

            undo.enter_context(writing_triton())
        else:
            undo.enter_context(cuda_stand_in.replaced(torch.Tensor, "data_ptr", _noting_address))
            undo.enter_context(cuda_stand_in.poisoned_allocations())
        if as_cuda and not inductor:
            undo.enter_context(cuda_stand_in.cpu_as_cuda())
        if profile and "LOCKSTEP_PTXAS" not in os.environ:  # another may be too old for its PTX
            os.environ["LOCKSTEP_PTXAS"] = get_ptxas(90).path
            undo.callback(os.environ.pop, "LOCKSTEP_PTXAS")
        _simulations.append(simulation)
        undo.callback(_simulations.pop)
        yield simulation
