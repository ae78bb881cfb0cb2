"""What the benchmarks in Python share; support.h has the same for C."""

import importlib
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
COMMAND = ROOT / "build/bin/lockstep"
Action = Callable[[], object]


def kernel_path(name: str) -> Path:
    return ROOT / "bench/kernels" / f"{name}.mlir"


def peer(module: str) -> Any:
    """The module, or None after a line that says that it is missing."""
    try:
        return importlib.import_module(module)
    except ImportError:
        print(f"\n{module} is missing, so its rows are left out")
        return None


def seconds(action: Action) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def race(*actions: Action, rounds: int = 9) -> list[float]:
    """Runs them in turn, each after a warm-up, and gives their median seconds."""
    times = [[(action(), seconds(action))[1] for action in actions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def row(section: str, name: str, ours: float, rival: str, theirs: float, unit: str = "ms") -> None:
    """Both times are in seconds."""
    scale = {"s": 1, "ms": 1e3, "us": 1e6}[unit]
    ours, theirs = ours * scale, theirs * scale
    print(f"{section}: {name:24} {ours:9.4g} {unit}, {rival} {theirs:9.4g}: {theirs / ours:.2f}")
    if path := os.environ.get("LOCKSTEP_BENCH_ROWS"):
        with open(path, "a") as rows:
            print(section, name, unit, ours, rival, theirs, theirs / ours, sep="\t", file=rows)
