"""Kernels as PyTorch custom ops."""

import functools
import hashlib
import pickle
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, Unpack

import torch

from lockstep import arrays, sizes
from lockstep.errors import ArgumentError, CompileError
from lockstep.kernel import Kernel, Parameter
from lockstep.options import Options, Source, read_source

Shape: TypeAlias = Sequence[Any]
Output: TypeAlias = tuple[Shape | Callable[..., Shape], torch.dtype]
"""A shape, or a function from the call's arguments to one, and an element type."""

_DTYPES = {
    "i1": torch.bool,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "ui8": torch.uint8,
    "ui16": torch.uint16,
    "ui32": torch.uint32,
    "ui64": torch.uint64,
    "f16": torch.float16,
    "f32": torch.float32,
    "f64": torch.float64,
    "complex<f32>": torch.complex64,
    "complex<f64>": torch.complex128,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **sizes.FUNCTIONS,
    "min": torch.sym_min,
    "max": torch.sym_max,
}


def _dtype_of(parameter: Parameter) -> torch.dtype:
    name = arrays.narrow_float_name(parameter.type)
    return getattr(torch, name) if name else _DTYPES[parameter.element]


def _schema_type(parameter: Parameter, position: int) -> str:
    if parameter.kind != "scalar":
        return f"Tensor(a{position}!)" if parameter.written else "Tensor"
    dtype = _dtype_of(parameter)
    if dtype.is_floating_point or dtype.is_complex:
        return "Scalar" if dtype.is_complex else "float"
    return "bool" if dtype == torch.bool else "SymInt"


def _device_of(arguments: Sequence[Any]) -> torch.device:
    devices = {argument.device for argument in arguments if isinstance(argument, torch.Tensor)}
    if len(devices) > 1:
        raise ArgumentError(f"the tensors are on different devices: {sorted(map(str, devices))}")
    return devices.pop() if devices else torch.device("cpu")


class _Implementation:
    """What the op does. It compiles for a device at the first call there."""

    def __init__(self, source: bytes, outputs: Sequence[Output], options: Options) -> None:
        self.source, self.outputs, self.options = source, outputs, options
        self.host = Kernel(source, "ref", **options)
        self.kernels = {torch.device("cpu"): self.host}
        count = len(self.host.arguments) - len(outputs)
        self.inputs, destinations = self.host.arguments[:count], self.host.arguments[count:]
        if count < 0 or any(parameter.kind != "memref" for parameter in destinations):
            raise ArgumentError(f"@{self.host.name} does not end in {len(outputs)} memrefs")
        self.formulas = [self._formulas(index) for index in range(len(self.host.results))]
        self.dtypes = [_dtype_of(result) for result in self.host.results]
        self.static_shapes = [
            None if min(result.shape or (), default=0) < 0 else result.shape
            for result in self.host.results
        ]

    def _formulas(self, index: int) -> list[Any]:
        shape = self.host.results[index].shape
        if shape is None:
            raise CompileError(f"result {index} is unranked, and PyTorch has to know its shape")
        return [
            sizes.parse(self.host._result_formula(index, dim) if size < 0 else str(size))
            for dim, size in enumerate(shape)
        ]

    def _result_shape(self, index: int, arguments: Sequence[Any]) -> Shape:
        if (static := self.static_shapes[index]) is not None:
            return static
        if None not in self.formulas[index]:
            return [sizes.evaluate(size, arguments, _FUNCTIONS) for size in self.formulas[index]]
        # The library can still compute it for numbers, and int() tells a trace that they matter.
        with torch._subclasses.fake_tensor.unset_fake_temporarily():
            stand_ins = [
                torch.empty((), dtype=value.dtype).expand([int(size) for size in value.shape])
                if isinstance(value, torch.Tensor)
                else value
                for value in arguments
            ]
            return self.host.result_shapes(*stand_ins)[index]

    def _require_ranks(self, inputs: Sequence[Any]) -> None:
        """The results' shapes are computed from the inputs' before the library sees those."""
        for index, (value, parameter) in enumerate(zip(inputs, self.inputs, strict=True)):
            if parameter.kind == "scalar" or parameter.shape is None:
                continue
            if value.dim() != len(parameter.shape):
                raise ArgumentError(
                    f"argument {index} has type {parameter.type}, "
                    f"and got a tensor of rank {value.dim()}"
                )

    def allocate(self, inputs: Sequence[Any]) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        self._require_ranks(inputs)
        device = _device_of(inputs)
        destinations = [
            torch.empty(shape(*inputs) if callable(shape) else shape, dtype=dtype, device=device)
            for shape, dtype in self.outputs
        ]
        results = [
            torch.empty(
                self._result_shape(index, [*inputs, *destinations]),
                dtype=self.dtypes[index],
                device="cpu" if result.kind == "scalar" else device,
            )
            for index, result in enumerate(self.host.results)
        ]
        return destinations, results

    def fake(self, *inputs: Any) -> Any:
        destinations, results = self.allocate(inputs)
        return _returned(results + destinations)

    def run(self, *inputs: Any) -> Any:
        device = _device_of(inputs)
        destinations, results = self.allocate(inputs)
        arguments = (*inputs, *destinations)
        if device.type == "cpu":
            self.host._call_into(arguments, tuple(results), 0, False)
            return _returned(results + destinations)
        with torch.cuda.device(device):
            if device not in self.kernels:
                self.kernels[device] = Kernel(self.source, "cuda", **self.options)
            stream = torch.cuda.current_stream().cuda_stream
            # Verifying waits for the results, which a graph that is being captured does not have.
            capturing = torch.cuda.is_current_stream_capturing()
            self.kernels[device]._call_into(arguments, tuple(results), stream, capturing)
        return _returned(results + destinations)


def _returned(tensors: list[torch.Tensor]) -> Any:
    return tuple(tensors) if len(tensors) > 1 else next(iter(tensors), None)


def _define_op(name: str, implementation: _Implementation) -> Any:
    inputs = implementation.inputs
    count = len(implementation.host.results) + len(implementation.outputs)
    arguments = ", ".join(f"{_schema_type(p, i)} arg{i}" for i, p in enumerate(inputs))
    results = "Tensor" if count == 1 else f"({', '.join(['Tensor'] * count)})"
    definition = torch.library.custom_op(
        f"lockstep::{name}",
        implementation.run,
        mutates_args=[f"arg{i}" for i, parameter in enumerate(inputs) if parameter.written],
        schema=f"({arguments}) -> {results}",
    )
    definition.register_fake(implementation.fake)
    return definition


class TorchKernel:
    """Calls `op`, which is what `torch.library.opcheck` takes."""

    def __init__(self, op: Any, remake: Callable[[], "TorchKernel"]) -> None:
        self.op = op
        self._remake = remake

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the module's text and the options, and defines the op again."""
        try:
            pickle.dumps(self._remake)
        except (pickle.PicklingError, AttributeError, TypeError) as cause:
            raise pickle.PicklingError(
                f"an output or an option of this Lockstep kernel cannot be saved: {cause}"
            ) from cause
        return self._remake, ()

    def __deepcopy__(self, memo: dict[int, Any]) -> "TorchKernel":
        return self  # it has no state

    def __call__(self, *arguments: Any) -> Any:
        return self.op(*arguments)


# A compiled graph finds an op by its name, and may outlive the kernel object. So a definition
# stays, and equal kernels share one.
_definitions: dict[str, Any] = {}
_lock = threading.Lock()


def kernel(
    module: Source, *, outputs: Sequence[Output] = (), **options: Unpack[Options]
) -> TorchKernel:
    """A callable on tensors: those on a GPU run on cuda, and those on the CPU on ref.

    `outputs` describes the function's last memref arguments, which a call then allocates and
    returns. A bare gpu.func needs `grid` and `block`.
    """
    source, _ = read_source(module)
    if options.get("transform") is not None:
        options["transform"] = read_source(options["transform"])[0]
    settings = repr((outputs, sorted(options.items()))).encode()
    name = f"kernel_{hashlib.sha256(source + settings).hexdigest()[:24]}"
    with _lock:
        if name not in _definitions:
            _definitions[name] = _define_op(name, _Implementation(source, outputs, options))
    remake = functools.partial(kernel, source, outputs=outputs, **options)
    return TorchKernel(getattr(torch.ops.lockstep, name).default, remake)
