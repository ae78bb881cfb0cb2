"""What cuda's kernels do to memory, counted on the model beside torch.compile's. It needs no GPU.

counts.py [KERNEL...]    those of bench/kernels that are named, or else all of the two tables
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from gpu_peers import MEMORY_BOUND, torch
from timing import COMMAND, kernel_path

import lockstep

SECTOR_BYTES = 32
Launch = dict[str, Any]  # as in `lockstep profile --json`

# The tiled kernels. The model would take minutes for some, so their sizes are replaced by ones
# that get the same tiles.
TILED: dict[str, dict[str, str]] = {
    "matmul_1024": {},
    "matmul_1001": {},
    "matmul_f16_512x512x512": {},
    "matmul_f16_1024x1024x1024": {},
    "matmul_f16_2048x2048x2048": {},
    "matmul_f16_16x4096x4096": {},
    "matmul_f16_4001x3000x2040": {"2040": "248"},
    "matmul_bias_gelu_residual": {"4096": "2048"},
    "attention": {"4096": "256"},
    "attention_causal": {"4096": "256"},
    "transpose": {},
}


def our_launches(name: str, sizes: dict[str, str]) -> list[Launch]:
    source = kernel_path(name).read_text()
    for old, new in sizes.items():
        source = re.sub(rf"(?<!\d){old}", new, source)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{name}.mlir"
        path.write_text(source)
        said = subprocess.check_output([COMMAND, "profile", path, "--json", "--timeout=0"])
    return list(json.loads(said)["launches"])


def their_launches(function: Callable[..., Any], inputs: list[Any]) -> list[Launch]:
    # It takes inputs as aligned, and so loads whole vectors, only where they are on a GPU.
    with (
        mock.patch("torch._inductor.graph.should_assume_input_aligned", return_value=True),
        lockstep.triton.simulate(inductor=True, profile=True, find_faults=False) as simulation,
    ):
        torch.compile(function)(*inputs)
    return [profile.data for profile in simulation.profiles]


def total(launches: list[Launch], counter: str) -> int:
    """Of loads and stores together; `counter` has {} in place of those words."""
    return sum(
        launch["counts"][counter.format(direction)]
        for launch in launches
        for direction in ("load", "store")
    )


def print_sectors(name: str) -> None:
    kernel = lockstep.Kernel(kernel_path(name), "sim")
    # Each argument is read once, and each result written once.
    arrays = (*kernel.arguments, *kernel.results)
    least = sum(-(-4 * int(np.prod(array.shape)) // SECTOR_BYTES) for array in arrays)
    sides = [our_launches(name, {})]
    if torch:
        inputs = [torch.randn(array.shape) for array in kernel.arguments]
        sides.append(their_launches(MEMORY_BOUND[name], inputs))
    cells = [" / ".join(str(len(side)) for side in sides)] + [
        " / ".join(f"{total(side, counter) / least:.4f}" for side in sides)
        for counter in ("global_{}_sectors", "block_{}_sectors", "distinct_{}_sectors")
    ]
    print(f"{name:28}", *(f"{cell:>18}" for cell in cells), flush=True)


def print_conflicts(name: str) -> None:
    for launch in our_launches(name, TILED[name]):
        occupancy = launch["occupancy"]
        cells = (
            launch["strategy"],
            total([launch], "shared_{}_conflicts"),
            total([launch], "shared_{}_wavefronts"),
            occupancy["spill_bytes"],  # None without ptxas
            occupancy["registers"],
            occupancy["warps"],
        )
        print(f"{name:28}", *(f"{cell!s:>12}" for cell in cells), flush=True)


def main() -> None:
    chosen = sys.argv[1:] or [*MEMORY_BOUND, *TILED]
    print("\ncuda / torch.compile; sectors are over the least possible")
    titles: tuple[str, ...] = ("launches", "sectors", "if cached by block", "distinct")
    print(f"{'':28}", *(f"{title:>18}" for title in titles))
    for name in filter(chosen.__contains__, MEMORY_BOUND):
        print_sectors(name)
    titles = ("strategy", "conflicts", "wavefronts", "spilled", "registers", "warps")
    print(f"\n{'':28}", *(f"{title:>12}" for title in titles))
    for name in filter(chosen.__contains__, TILED):
        print_conflicts(name)


if __name__ == "__main__":
    main()
