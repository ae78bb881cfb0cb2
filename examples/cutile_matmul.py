"""A matmul in cuTile, run and checked with no GPU. It needs `pip install cuda-tile`.

With a path as its argument, it also writes the kernel's bytecode there, for the command."""

import sys
from pathlib import Path

import cuda.tile as ct
import numpy as np

import lockstep


@ct.kernel
def matmul(a, b, c, rows: ct.Constant[int], columns: ct.Constant[int], depth: ct.Constant[int]):
    i, j = ct.bid(0), ct.bid(1)
    total = ct.zeros((rows, columns), ct.float32)
    for k in range(ct.cdiv(a.shape[1], depth)):
        left = ct.load(a, (i, k), (rows, depth), padding_mode=ct.PaddingMode.ZERO)
        right = ct.load(b, (k, j), (depth, columns), padding_mode=ct.PaddingMode.ZERO)
        total = ct.mma(left, right, total)
    ct.store(c, (i, j), total.astype(c.dtype))


if __name__ == "__main__":
    random = np.random.default_rng(0)
    a, b = random.random((100, 70), "float32"), random.random((70, 90), "float32")
    c = np.empty((100, 90), "float32")
    arguments = (a, b, c, 64, 64, 32)
    lockstep.tile.launch((2, 2), matmul, arguments)
    np.testing.assert_allclose(c, a @ b, rtol=1e-5)
    print("cuTile's matmul agrees with NumPy")
    for path in sys.argv[1:]:
        Path(path).write_bytes(lockstep.tile.export(matmul, arguments))
