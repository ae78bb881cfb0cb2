"""ref beside PyTorch on everyday ops: python bench/torch_ops.py [--export | WORD...]

The modules in kernels/torch are torch-mlir's exports of these functions; --export writes them
again. With words, only the ops that have one in their name run."""

import ctypes
import itertools
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

os.environ["LOCKSTEP_CACHE_DIR"] = ""

from timing import Action, kernel_path, peer, row, seconds

import lockstep


def everyday_ops(torch: Any) -> dict[str, tuple[Any, ...]]:
    """A function and its arguments for each."""
    torch.manual_seed(0)
    f, r = torch.nn.functional, torch.randn
    rows, wide, head = (2048, 1536), (32, 50000), (8, 384, 64)
    return {
        "gelu_erf": (f.gelu, r(rows)),
        "gelu_tanh": (lambda x: f.gelu(x, approximate="tanh"), r(rows)),
        "swiglu": (lambda x, y: f.silu(x) * y, r(rows), r(rows)),
        "sin_and_log": (lambda x: torch.sin(x) + torch.log(x * x + 1), r(rows)),
        "softmax": (lambda x: x.softmax(-1), r(rows)),
        "wide_log_softmax": (lambda x: x.log_softmax(-1), r(wide)),
        "layer_norm": (lambda x, g, b: f.layer_norm(x, (1536,), g, b), r(rows), r(1536), r(1536)),
        "row_sum": (lambda x: x.sum(1), r(rows)),
        "column_sum": (lambda x: x.sum(0), r(rows)),
        "full_max": (lambda x: x.amax(), r(rows)),
        "wide_argmax": (lambda x: x.argmax(-1), r(wide)),
        "transpose": (lambda x: x.t().contiguous(), r(rows)),
        "embedding": (lambda t, i: f.embedding(i, t), r(8000, 768), torch.randint(8000, (4096,))),
        "matmul": (torch.mm, r(768, 1280), r(1280, 1024)),
        "one_row_linear": (f.linear, r(1, 3072), r(3072, 3072)),
        "bf16_linear": (f.linear, r(256, 1024).bfloat16(), r(1024, 1024).bfloat16()),
        "small_matmuls": (torch.bmm, r(2048, 16, 24), r(2048, 24, 16)),
        "convolution": (lambda x, w: f.conv2d(x, w, padding=1), r(2, 96, 40, 40), r(96, 96, 3, 3)),
        "depthwise_convolution": (
            lambda x, w: f.conv2d(x, w, padding=1, groups=144),
            r(2, 144, 56, 56),
            r(144, 1, 3, 3),
        ),
        "max_pool": (lambda x: f.max_pool2d(x, 3, 2, 1), r(2, 64, 112, 112)),
        "attention": (lambda q, k, v: (q @ k.mT / 8).softmax(-1) @ v, r(head), r(head), r(head)),
    }


def module_path(name: str) -> Path:
    return kernel_path(f"torch/{name}")


def export(torch: Any) -> None:
    fx = peer("torch_mlir.fx")
    for name, (function, *arguments) in everyday_ops(torch).items():
        op = type("Op", (torch.nn.Module,), {"forward": lambda _, *xs, f=function: f(*xs)})()
        module = fx.export_and_import(op, *arguments, output_type="linalg-on-tensors")
        module_path(name).write_text(str(module))


def settled_seconds(action: Action) -> float:
    time.sleep(0.02)  # until the other side's threads stop spinning
    times: list[float] = []
    while len(times) < 5 or sum(times) < 0.06:
        times.append(seconds(action))
    return statistics.median(times)


def race_op(torch: Any, name: str, function: Any, *arguments: Any) -> float:
    kernel = lockstep.compile(module_path(name), "ref")
    torch.testing.assert_close(kernel(*arguments), function(*arguments), atol=1e-2, rtol=2e-2)
    actions = (lambda: kernel(*arguments), lambda: function(*arguments))
    pairs = [[settled_seconds(action) for action in actions] for _ in range(3)]
    ours, theirs = sorted(pairs, key=lambda pair: pair[1] / pair[0])[1]
    row("ref", name, ours, "PyTorch", theirs)
    return theirs / ours


def keep_freed_memory() -> None:
    """As ref does. Whether PyTorch's results get fresh pages would otherwise be down to chance."""
    trim_threshold, mmap_threshold = -1, -3
    ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
    ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)


def pin_threads(*starters: Action) -> None:
    """Spreads the threads that each action starts. On a busy machine, two of PyTorch's may
    otherwise share a core, and each op then takes a whole time slice."""
    first, *others = sorted(os.sched_getaffinity(0))
    for start in starters:
        before = set(os.listdir("/proc/self/task"))
        start()
        started = set(os.listdir("/proc/self/task")) - before
        for thread, core in zip(started, itertools.cycle(others)):
            os.sched_setaffinity(int(thread), {core})
    os.sched_setaffinity(0, {first})


def main(words: list[str]) -> None:
    torch = peer("torch")
    if not torch:
        return
    if words == ["--export"]:
        export(torch)
        return
    threads = int(os.environ.get("LOCKSTEP_THREADS") or len(os.sched_getaffinity(0)))
    torch.set_num_threads(threads)
    keep_freed_memory()
    kernel = lockstep.compile(module_path("row_sum"), "ref")
    pin_threads(lambda: torch.ones(2048, 1536), lambda: kernel(torch.ones(2048, 1536)))
    ratios = [
        race_op(torch, name, *op)
        for name, op in everyday_ops(torch).items()
        if not words or any(word in name for word in words)
    ]
    print(
        f"On {threads} threads, over {len(ratios)} ops: geometric mean "
        f"{statistics.geometric_mean(ratios):.2f}, median {statistics.median(ratios):.2f}, "
        f"least {min(ratios):.2f}"
    )


if __name__ == "__main__":
    main(sys.argv[1:])
