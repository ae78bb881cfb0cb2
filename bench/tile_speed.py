"""cuTile kernels on ref beside NumPy, with and without the search for races."""

import os
import runpy

os.environ["LOCKSTEP_CACHE_DIR"] = ""
os.environ["OPENBLAS_THREAD_TIMEOUT"] = "18"  # as in cpu.c; it is read when NumPy loads

import numpy as np
from timing import ROOT, peer, race, row

import lockstep


def race_matmul(size: int, tiles: tuple[int, int, int]) -> None:
    kernel = runpy.run_path(str(ROOT / "examples/cutile_matmul.py"))["matmul"]
    a, b, c = np.random.default_rng(0).standard_normal((3, size, size), np.float32)
    grid = -(-size // tiles[0]), -(-size // tiles[1])

    def launch(find_faults: bool) -> None:
        lockstep.tile.launch(grid, kernel, (a, b, c, *tiles), find_faults=find_faults)

    run, checked, theirs = race(lambda: launch(False), lambda: launch(True), lambda: a @ b)
    np.testing.assert_allclose(c, a @ b, atol=1e-2)
    name = f"matmul_{size} in {'x'.join(map(str, tiles))}"
    row("cuTile on ref, f32", name, run, "NumPy", theirs)
    row("cuTile on ref, finding races", name, checked, "NumPy", theirs)


if __name__ == "__main__" and peer("cuda.tile"):
    race_matmul(1024, (128, 128, 64))
    race_matmul(1024, (32, 32, 32))
    race_matmul(1001, (64, 64, 32))
