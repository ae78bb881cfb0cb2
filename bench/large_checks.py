"""The time and memory of a default check at large sizes, with nothing cached.

large_checks.py [OTHER]    OTHER is the `lockstep` command of another build, which runs in turn
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from timing import COMMAND, kernel_path, row

KERNELS = ("matmul_f16_1024x1024x1024", "matmul_1024", "softmax")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float


def cost_of(command: Path, kernel: str) -> Cost:
    start = time.perf_counter()
    child = subprocess.Popen(
        [command, "check", kernel_path(kernel), "--backend", "sim", "--timeout", "0"],
        env=os.environ | {"LOCKSTEP_CACHE_DIR": ""},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, f"{command} does not agree on {kernel}"
    seconds = time.perf_counter() - start
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)


def main() -> None:
    for kernel in KERNELS:
        costs = {
            command: cost_of(command, kernel) for command in (COMMAND, *map(Path, sys.argv[1:]))
        }
        for command, cost in costs.items():
            print(
                f"{kernel}, {command}: {cost.seconds:.2f} s, {cost.cpu_seconds:.2f} s of CPU, "
                f"{cost.gigabytes:.2f} GB",
                flush=True,
            )
        ours, *others = costs.values()
        for other in others:
            row("a default check", kernel, ours.seconds, "the other build", other.seconds, "s")
            row("its CPU time", kernel, ours.cpu_seconds, "the other build", other.cpu_seconds, "s")


if __name__ == "__main__":
    main()
