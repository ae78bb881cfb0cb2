"""ref beside IREE and OpenBLAS (through NumPy), and a Python call beside torch.add."""

import os
from typing import Any

os.environ["LOCKSTEP_CACHE_DIR"] = ""
os.environ["OPENBLAS_THREAD_TIMEOUT"] = "18"  # as in cpu.c; it is read when NumPy loads

import numpy as np
from timing import kernel_path, peer, race, row

import lockstep

IREE_FLAGS = [
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-llvmcpu-stack-allocation-limit=131072",
]


def iree_compile(compiler: Any, source: str) -> bytes:
    binary: bytes = compiler.compile_str(
        source, target_backends=["llvm-cpu"], extra_args=IREE_FLAGS
    )
    return binary


def iree_function(runtime: Any, binary: bytes, name: str, inputs: list[Any]) -> Any:
    """A call on arrays that are already on its device."""
    config = runtime.Config("local-task")
    module = runtime.load_vm_module(
        runtime.VmModule.copy_buffer(config.vm_instance, binary), config
    )
    placed = [runtime.asdevicearray(config.device, array) for array in inputs]
    return lambda: module[name](*placed)


def random_inputs(kernel: lockstep.Kernel) -> list[Any]:
    shapes = [[1024 if size < 0 else size for size in p.shape or ()] for p in kernel.arguments]
    return [np.random.default_rng(0).standard_normal(shape, np.float32) for shape in shapes]


def race_iree(compiler: Any, runtime: Any, name: str) -> None:
    kernel = lockstep.compile(kernel_path(name), "ref")
    inputs = random_inputs(kernel)
    binary = iree_compile(compiler, kernel_path(name).read_text())
    theirs = iree_function(runtime, binary, kernel.name, inputs)
    np.testing.assert_allclose(kernel(*inputs), theirs().to_host(), atol=1e-2)
    mine, other = race(lambda: kernel(*inputs), theirs)
    row("ref, f32", name, mine, "IREE", other)


def race_row_sums() -> None:
    kernel = lockstep.compile(kernel_path("row_sum"), "ref")
    (x,) = random_inputs(kernel)
    ones = np.ones(x.shape[1], np.float32)
    mine, other = race(lambda: kernel(x), lambda: x @ ones)
    row("ref, f32", "row_sum", mine, "OpenBLAS", other)


def race_calls(torch: Any) -> None:
    calls = range(20_000)
    add, a = lockstep.compile(kernel_path("tiny_add"), "ref"), torch.ones(256)

    def repeat(function: Any) -> None:
        for _ in calls:
            function(a, a)

    mine, other = race(lambda: repeat(add), lambda: repeat(torch.add))
    row("Python", "a tiny call", mine / len(calls), "torch.add", other / len(calls), "us")


def main() -> None:
    compiler, runtime = peer("iree.compiler"), peer("iree.runtime")
    for name in ("matmul_1024", "matmul_1001", "matmul_dynamic", "resnet_convolution", "row_sum"):
        if compiler and runtime:
            race_iree(compiler, runtime, name)
    race_row_sums()
    if torch := peer("torch"):
        race_calls(torch)


if __name__ == "__main__":
    main()
