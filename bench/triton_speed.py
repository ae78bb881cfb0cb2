"""Times Triton kernels on the GPU model, with the fault checks on, once they are compiled.

With TRITON_INTERPRET=1 it times Triton's interpreter instead. The times are the CPU's, of all
threads together, so they do not credit the model for using several cores.
"""

import contextlib
import os
import statistics
import sys
import time
from pathlib import Path

import torch

import lockstep

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "python"))
import triton_ops as ops

REPEATS = 5


def main():
    cases = [
        (ops.softmax, [torch.randn(512, 1000)]),
        (ops.layer_norm, [torch.randn(512, 1000), torch.randn(1000), torch.randn(1000)]),
        (ops.matmul, [torch.randn(512, 512).half() for _ in range(2)]),
        (ops.attention, [torch.randn(4, 512, 64).half() for _ in range(3)]),
    ]
    interprets = os.environ.get("TRITON_INTERPRET")
    with contextlib.nullcontext() if interprets else lockstep.triton.simulate():
        for op, arguments in cases:
            op(*arguments)
            seconds = []
            for _ in range(REPEATS):
                start = time.process_time()
                op(*arguments)
                seconds.append(time.process_time() - start)
            median, best = statistics.median(seconds), min(seconds)
            print(f"{op.__name__}: median {median:.3f} s, best {best:.3f} s", flush=True)


if __name__ == "__main__":
    main()
