"""Compiling whole models for ref, beside IREE; and how that time grows with the number of ops."""

from typing import Any

import networks
import numpy as np
from cpu_peers import iree_compile, iree_function, random_inputs
from timing import peer, race, row, seconds

import lockstep


def race_model(compiler: Any, runtime: Any, name: str, source: str) -> None:
    made: list[Any] = []
    mine = seconds(lambda: made.append(lockstep.compile(source, "ref")))
    other = seconds(lambda: made.append(iree_compile(compiler, source)))
    row("compiling for the CPU", name, mine, "IREE", other, "s")
    kernel, binary = made
    inputs = random_inputs(kernel)
    theirs = iree_function(runtime, binary, kernel.name, inputs)
    np.testing.assert_allclose(kernel(*inputs), theirs().to_host(), rtol=1e-3, atol=1e-2)
    mine, other = race(lambda: kernel(*inputs), theirs, rounds=3)
    row("ref, f32", name, mine, "IREE", other)


def print_growth(blocks: int) -> None:
    source = networks.transformer(blocks, length=32, width=64)
    ops, time = source.count(" = "), seconds(lambda: lockstep.compile(source, "ref"))
    print(
        f"{blocks:3} transformer blocks, {ops:5} ops: {time:5.1f} s, {1e3 * time / ops:.2f} ms each"
    )


def main() -> None:
    compiler, runtime = peer("iree.compiler"), peer("iree.runtime")
    if compiler and runtime:
        race_model(compiler, runtime, "ResNet-50", networks.resnet())
        race_model(compiler, runtime, "a transformer block", networks.transformer())
    for blocks in (1, 4, 16):
        print_growth(blocks)


if __name__ == "__main__":
    main()
