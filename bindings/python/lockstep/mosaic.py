"""Runs JAX's Mosaic GPU kernels with no GPU: JAX lowers them for Hopper, and `sim` runs that.

This stands in for parts of JAX that are not stable; docs/mosaic.md has the versions.
"""

import contextlib
import functools
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax._src.interpreters import mlir
from jax._src.lib.mlir import ir
from jax.experimental.mosaic.gpu import core as mosaic_core

from lockstep.errors import ArgumentError, Error
from lockstep.kernel import Kernel

_MULTIPROCESSORS = 132
_CUDA_VERSION = 13000


def _launch(
    kernel: Kernel, results: Sequence[Any], aliases: dict[int, int], inputs: Sequence[Any]
) -> list[Any]:
    """As XLA does: the kernel gets the inputs, and then a buffer for each result."""
    buffers = [np.array(each) for each in inputs]
    for number, result in enumerate(results):
        if number in aliases:
            buffers.append(buffers[aliases[number]])
        else:
            buffers.append(np.empty(result.shape, result.dtype))
            buffers[-1].reshape(-1).view(np.uint8).fill(0xFF)  # a NaN, if nothing writes there
    # The module may have lost the buffers that its kernel ignores.
    given = zip(kernel.arguments, buffers, strict=False)
    kernel(*(np.zeros(0, np.int8) if wanted.shape == (0,) else each for wanted, each in given))
    return buffers[len(inputs) :]


def _in_upstream_types(module: Any) -> str:
    """Its text. Casts may still hold memrefs of Mosaic's own barriers, which are 64-bit words."""

    def retype(op: Any) -> Any:
        for result in op.results:
            if "!mosaic_gpu.barrier" in str(result.type):
                words = str(result.type).replace("!mosaic_gpu.barrier", "i64")
                result.set_type(ir.Type.parse(words, module.context))
        return ir.WalkResult.ADVANCE

    copy = ir.Module.parse(module.operation.get_asm(enable_debug_info=True), module.context)
    copy.operation.walk(retype)
    return str(copy.operation.get_asm(enable_debug_info=True))


def _for_platform(platform: str, context: Any) -> Any:
    module_context = context.module_context.replace(platforms=(platform,))
    return context.replace(platforms=None, module_context=module_context)


def _as_for_cuda(rule: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, *operands: Any, **settings: Any) -> Any:
        return rule(_for_platform("cuda", context), *operands, **settings)

    return lower


@contextlib.contextmanager
def _as_an_h100() -> Iterator[None]:
    """JAX's own kernels ask for the number of multiprocessors, and for CUDA's version."""
    versions = types.SimpleNamespace(cuda_runtime_get_version=lambda: _CUDA_VERSION)
    with contextlib.ExitStack() as undo:
        undo.enter_context(
            mock.patch.object(jax.Device, "core_count", _MULTIPROCESSORS, create=True)
        )
        for name, module in list(sys.modules.items()):
            if name.startswith("jax.experimental.pallas.ops") and hasattr(module, "cuda_versions"):
                undo.enter_context(mock.patch.object(module, "cuda_versions", versions))
        yield


class _Lowering:
    """A JAX function for the CPU, in which each kernel has become a call back to Lockstep."""

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self.modules: list[str] = []
        self.failure: Error | None = None
        rules = [(mosaic_core.mosaic_gpu_p, self._lower_kernel)] + [
            (primitive, _as_for_cuda(entry.rule))
            for primitive, entry in mlir._lowerings.items()
            if primitive.name in ("pallas_call", "mpmd_map")
        ]
        settings = mlir.LoweringParameters(override_lowering_rules=tuple(rules))
        with (
            _as_an_h100(),
            mock.patch.object(mosaic_core, "_mosaic_gpu_lowering_rule", self._lower_kernel),
        ):
            traced = jax.jit(function).trace(*arguments)
            self.lowered = traced.lower(lowering_platforms=("cpu",), _private_parameters=settings)
        if not self.modules:
            raise ArgumentError("this function launches no Mosaic GPU kernel")

    def _lower_kernel(self, context: Any, *operands: Any, module: Any, **settings: Any) -> Any:
        text = _in_upstream_types(module)
        self.modules.append(text)
        results = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in context.avals_out]
        aliases = {result: given for given, result in settings.get("input_output_aliases", ())}
        for back in range(1, 1 + len(settings.get("inout_types", ()))):
            aliases[len(results) - back] = len(operands) - back
        kernel = Kernel(text, "sim", find_faults=True)

        def launch(*inputs: Any) -> list[Any]:
            try:
                return _launch(kernel, results, aliases, inputs)
            except Error as failure:  # XLA would turn it into an error of its own
                self.failure = self.failure or failure
                return [np.zeros(each.shape, each.dtype) for each in results]

        callback = mlir.lower_fun(functools.partial(jax.pure_callback, launch, results))
        return callback(_for_platform("cpu", context), *operands)

    @functools.cached_property
    def compiled(self) -> Any:
        return self.lowered.compile()

    def run(self, arguments: Sequence[Any]) -> Any:
        self.failure = None
        results = jax.block_until_ready(self.compiled(*arguments))
        if self.failure:
            raise self.failure
        return results


def _is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _for_jax(value: Any) -> Any:
    if isinstance(value, jax.ShapeDtypeStruct):
        return value
    if _is_tensor(value):
        value = jax.dlpack.from_dlpack(value.detach().cpu().contiguous().clone())
    return jax.device_put(value, jax.devices("cpu")[0])


def simulated(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, with its kernels on the GPU model and the rest on the CPU.

    A fault raises KernelFault. Given PyTorch's tensors it returns tensors, so that it can be the
    candidate of `lockstep.check(..., like=...)`.
    """
    lowerings: dict[Any, _Lowering] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        arrays = jax.tree.map(_for_jax, arguments)
        leaves, structure = jax.tree.flatten(arrays)
        signature = (structure, *map(jax.typeof, leaves))
        if signature not in lowerings:
            lowerings[signature] = _Lowering(function, arrays)
        results = lowerings[signature].run(arrays)
        if any(map(_is_tensor, jax.tree.leaves(arguments))):
            return jax.tree.map(
                lambda each: sys.modules["torch"].from_dlpack(each).clone(), results
            )
        return results

    return call


def modules(function: Callable[..., Any], *like: Any) -> list[str]:
    """The MLIR of each kernel that `function` launches, for `lockstep.check` or the command.

    `like` are arrays or jax.ShapeDtypeStructs. A module's entry takes the kernel's inputs, and then
    its outputs.
    """
    return _Lowering(function, jax.tree.map(_for_jax, like)).modules
