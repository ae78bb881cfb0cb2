"""Launches kernels in PTX on the GPU model, on arrays and tensors in the host's memory."""

import linecache
import os
import struct
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lockstep import _native, inlining
from lockstep.errors import ArgumentError, KernelFault
from lockstep.options import PathLike, Sizes, _triple
from lockstep.profile import Profile

_INT, _UINT, _FLOAT, _BFLOAT = 0, 1, 2, 4  # DLPack's type codes


class Parameter(NamedTuple):
    name: str
    type: str  # as PTX spells it, without the dot
    bytes: int
    is_array: bool


class Party(NamedTuple):
    """One thread's part in a fault."""

    file: str
    line: int
    column: int
    instruction: str
    block: tuple[int, int, int]
    thread: tuple[int, int, int]
    ptx_line: int


class Fault(NamedTuple):
    kind: str
    times: int
    message: str
    buffer: str  # "" unless memory is involved, like `element`
    element: str
    parties: tuple[Party, ...]  # two for a race


class View(NamedTuple):
    """Memory that something else keeps alive. The strides count elements."""

    address: int
    code: int
    bits: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def _type_code(dtype: object) -> int:
    name = str(dtype).removeprefix("torch.")
    for prefix, code in (("bfloat", _BFLOAT), ("float", _FLOAT), ("int", _INT)):
        if name.startswith(prefix):
            return code
    return _UINT


def view_of(array: Any) -> View:
    """Of a NumPy array, or of a PyTorch tensor on the CPU."""
    if isinstance(array, View):
        return array
    if isinstance(array, np.ndarray):
        if not array.flags.writeable or any(step % array.itemsize for step in array.strides):
            raise ArgumentError("an array must be writeable, with strides of whole elements")
        strides = tuple(step // array.itemsize for step in array.strides)
        code = _type_code(array.dtype)
        return View(array.ctypes.data, code, 8 * array.itemsize, array.shape, strides)
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(array, torch.Tensor):
        raise TypeError(f"a buffer is an array or a tensor, not {type(array).__name__}")
    if array.device.type != "cpu":
        raise ArgumentError(f"the GPU model takes tensors on the CPU, not on {array.device}")
    address = torch._C.TensorBase.data_ptr(array)
    bits = 8 * array.element_size()
    return View(address, _type_code(array.dtype), bits, tuple(array.shape), array.stride())


class TensorMap:
    """An argument for a CUtensorMap parameter. The slowest dimension comes first.

    `shape` and `strides` replace the tensor's own in the map; copies must still stay inside it.
    """

    def __init__(
        self,
        tensor: Any,
        box: Sequence[int],
        *,
        swizzle_bytes: int = 0,
        fills_with_nan: bool = False,
        rounds_to_tf32: bool = False,
        shape: Sequence[int] | None = None,
        strides: Sequence[int] | None = None,
    ) -> None:
        self.tensor = tensor
        view = view_of(tensor)
        view = view._replace(
            shape=tuple(shape or view.shape), strides=tuple(strides or view.strides)
        )
        self.encoded = _native.ptx_encode_tensor_map(
            view, tuple(box), swizzle_bytes, fills_with_nan, rounds_to_tf32
        )


def _pack_number(value: float, parameter: Parameter) -> bytes:
    if parameter.type in ("f16", "f32", "f64"):
        return np.array(value, f"f{parameter.bytes}").tobytes()
    # nvcc and LLVM may declare a float as plain bits.
    if isinstance(value, float) and parameter.type in ("b32", "b64"):
        return struct.pack("f" if parameter.bytes == 4 else "d", value)
    if isinstance(value, int) and -(256**parameter.bytes) // 2 <= value < 256**parameter.bytes:
        return value.to_bytes(parameter.bytes, "little", signed=value < 0)
    raise ArgumentError(f"{parameter.name} is a .{parameter.type}, and cannot hold {value}")


def _pack(value: Any, parameter: Parameter) -> tuple[View | None, bytes | None]:
    if value is None or isinstance(value, bytes):
        return None, value
    if isinstance(value, np.generic):
        return None, value.tobytes()
    if isinstance(value, int | float):
        return None, _pack_number(value, parameter)
    if isinstance(value, TensorMap):
        return view_of(value.tensor), value.encoded
    return view_of(value), None


def _pack_spans(spans: Sequence[range]) -> bytes:
    edges: list[int] = []
    for span in sorted(spans, key=lambda span: span.start):
        if edges and span.start <= edges[-1]:
            edges[-1] = max(edges[-1], span.stop)
        else:
            edges += span.start, span.stop
    return struct.pack(f"{len(edges)}Q", *edges)


class Listener:
    def __init__(self) -> None:
        self.faults: list[Fault] = []
        self.notes: list[str] = []
        self.profiles: list[Profile] = []
        self.written: list[range] = []

    def wrote(self, begin: int, end: int) -> None:
        if self.written and self.written[-1].stop == begin:
            begin = self.written.pop().start
        self.written.append(range(begin, end))

    def fault(self, kind: str, times: int, message: str, buffer: str, at: str, both: Any) -> None:
        parties = tuple(Party(*fields) for fields in both if fields)
        self.faults.append(Fault(kind, times, message, buffer, at, parties))

    def note(self, text: str) -> None:
        self.notes.append(text)

    def profile(self, encoded: str, text: str) -> None:
        self.profiles.append(Profile(encoded, text))

    def print(self, text: str) -> None:
        sys.stdout.write(text)


def _quoted(file: str, line: int, heading: str = "") -> str:
    text = linecache.getline(file, line).strip()
    return f"{heading}\n  {line:4} | {text}" if text else ""


def _source_of(party: Party, ptx: str) -> str:
    """Its line, the calls that led there, and the lines of the helpers that it calls."""
    own = inlining.Place(party.file, party.line, party.column)
    chain = inlining.calls_to(ptx, party.ptx_line)
    if own not in chain:
        return _quoted(own.file, own.line)
    callers, helpers = chain[: chain.index(own)], chain[chain.index(own) + 1 :]
    others = [("in", each) for each in helpers if "/triton/language/" not in each.file]
    others += [("reached from", each) for each in reversed(callers)]
    return _quoted(own.file, own.line) + "".join(
        _quoted(file, line, f"\n  {words} {file}:{line}:{column}")
        for words, (file, line, column) in others
    )


def describe(fault: Fault, ptx: str = "") -> str:
    """The message, and the lines of source that it speaks of."""
    message = fault.message + (f" ({fault.times} times)" if fault.times > 1 else "")
    return message + "".join(dict.fromkeys(_source_of(party, ptx) for party in fault.parties))


class Kernel:
    """One kernel of a PTX file or text; `name` may be left out if it is the only one."""

    def __init__(self, ptx: str | bytes | PathLike, name: str | None = None, file: str = "<ptx>"):
        if isinstance(ptx, os.PathLike) or (isinstance(ptx, str) and ptx.endswith(".ptx")):
            file = os.fspath(ptx)
            ptx = Path(file).read_bytes()
        text = ptx.encode() if isinstance(ptx, str) else ptx
        self._handle, self.name, parameters = _native.ptx_load(text, os.fsencode(file), name)
        self.parameters = [Parameter(*fields) for fields in parameters]
        self._text = text
        self._turn = threading.Lock()

    def launch(
        self,
        *arguments: Any,
        grid: Sizes = 1,
        block: Sizes = 1,
        cluster: Sizes = 1,
        shared_bytes: int = 0,
        names: Sequence[str] = (),
        others: Mapping[str, Any] | None = None,
        find_faults: bool = True,
        thread_order: int = 0,
        profile: Callable[[Profile], object] | None = None,
        written: list[range] | None = None,
        pending: Sequence[range] = (),
    ) -> list[str]:
        """Returns the model's notes. A fault raises KernelFault, whose `faults` lists them all.

        An argument is an array, a tensor, a number, bytes, a TensorMap, or None for a null pointer.
        `names` are the arguments' in reports. `others` are reached through pointers in memory.
        `profile` is called with the model's counts. `written` gets the addresses that the launch
        wrote; a dependent launch takes them as `pending`, and must wait before it touches them.
        """
        if len(arguments) != len(self.parameters):
            raise ArgumentError(
                f"'{self.name}' has {len(self.parameters)} parameters, "
                f"and got {len(arguments)} arguments"
            )
        packed = [
            (names[index] if index < len(names) else None, *_pack(value, self.parameters[index]))
            for index, value in enumerate(arguments)
        ]
        reached = [(name, view_of(value), None) for name, value in (others or {}).items()]
        listener = Listener()
        geometry = (_triple(grid), _triple(block), _triple(cluster), shared_bytes)
        memory = ((*packed, *reached), len(reached))
        try:
            with self._turn:
                _native.ptx_launch(
                    self._handle,
                    *geometry,
                    *memory,
                    find_faults,
                    thread_order,
                    profile is not None,
                    _pack_spans(pending),
                    written is not None,
                    listener,
                )
        except KernelFault as error:
            error.faults = tuple(listener.faults)
            if listener.faults:
                ptx = self._text.decode(errors="replace")
                error.args = ("\n".join(describe(fault, ptx) for fault in listener.faults),)
            raise
        if profile and listener.profiles:
            profile(listener.profiles[0])
        if written is not None:
            written += listener.written
        return listener.notes
