"""How good the verdict is, and what it costs.

python bench/verdicts.py mutants [--count N] [FILE...]   planted bugs, beside allclose
python bench/verdicts.py rewrites [--count N]            false alarms on careful rewrites
python bench/verdicts.py alarms [--count N]              false alarms on sim, over N seeds
python bench/verdicts.py cost
python bench/verdicts.py examples OTHER_LOCKSTEP         their checks' time, beside another build

The first two also take --backend, --jobs, and --seconds after which no further check starts.
--seed is the number of the first mutant, rewrite or seed.
"""

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from mutants import mutants_of
from rewrites import random_pair
from timing import COMMAND, ROOT, race, row, seconds

CASES = sorted(ROOT.glob("tests/cases/kernels/*/kernel.mlir"))
EXAMPLES = [
    ROOT / f"examples/{name}.mlir"
    for name in ("add", "softmax", "matmul", "scale", "transpose", "bug/spec", "toy/spec")
]
EXAMPLE_CHECKS = [
    "add.mlir",
    "softmax.mlir",
    "matmul.mlir",
    "scale.mlir",
    "transpose.mlir",
    "double.mlir --grid 1 --block 128",
    "bug/kernel.mlir --against bug/spec.mlir",
]
DECODERS = sorted(ROOT.glob("tests/cases/models/*.mlir"))
ALLCLOSE = ("--atol", 1e-2, "--rtol", 1e-2)

LONG_MATMUL = """!a = tensor<64x16384xf16>
!b = tensor<16384x64xf16>
!c = tensor<64x64xf32>
func.func @long(%a: !a, %b: !b) -> !c {
  %zero = arith.constant dense<0.0> : !c
  %c = linalg.matmul ins(%a, %b : !a, !b) outs(%zero : !c) -> !c
  return %c : !c
}"""

Case = TypeVar("Case")


class Outcome(NamedTuple):
    labels: list[str]
    remark: str = ""


def lockstep(*words: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([COMMAND, *map(str, words)], capture_output=True, text=True)


def backend_of(options: argparse.Namespace) -> tuple[object, ...]:
    """ref gives the same bits at every level, and compiles fastest at 0."""
    return ("--backend", options.backend, "--opt-level", 0 if options.backend == "ref" else 3)


def sweep(
    options: argparse.Namespace, cases: Sequence[Case], judge: Callable[[Case, Path], Outcome]
) -> None:
    """Judges each case in a folder of its own, until the time is up, and counts the outcomes."""
    deadline = time.monotonic() + options.seconds

    def judge_in_time(case: Case) -> Outcome | None:
        with tempfile.TemporaryDirectory() as folder:
            return judge(case, Path(folder)) if time.monotonic() < deadline else None

    total: Counter[str] = Counter()
    done = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for outcome in filter(None, pool.map(judge_in_time, cases)):
            done += 1
            total.update(outcome.labels)
            if outcome.remark:
                print(outcome.remark, flush=True)
            if done % max(len(cases) // 100, 10) == 0:
                print(f"{done} of {len(cases)}: {dict(total)}", flush=True)
    print(f"{done} of {len(cases)} on {options.backend}: {dict(total)}")


def label_mutant(check: Sequence[object]) -> list[str]:
    """What became of the mutant, and then whether a tolerance would have caught it too.

    A default check begins with the trial of `--trials 1`, and most mutants need no other.
    """
    first_trial = (*check, "--trials", 1, "--opt-level", 0)
    done = lockstep(*first_trial)
    if done.returncode == 2:
        return ["invalid"]
    if done.returncode != 1:
        done = lockstep(*check)
    if done.returncode != 1 and json.loads(done.stdout).get("bit_identical"):
        return ["same bits"]
    if done.returncode != 1:
        return ["inconclusive" if done.returncode else "agree"]
    if lockstep(*first_trial, *ALLCLOSE).returncode == 1:
        return ["caught", "allclose, on the same inputs", "allclose, on the first of them"]
    if lockstep(*check, *ALLCLOSE).returncode == 1:
        return ["caught", "allclose, on the same inputs"]
    return ["caught"]


def plant_mutants(options: argparse.Namespace) -> None:
    def judge(case: tuple[Path, str, int, str], folder: Path) -> Outcome:
        original, kind, line, text = case
        mutant = folder / "mutant.mlir"
        mutant.write_text(text)
        sides = (mutant, "--against", original, "--backend", options.backend)
        labels = label_mutant(("check", *sides, "--timeout", 600, "--budget", 0, "--json"))
        if labels[0] in ("caught", "invalid"):
            return Outcome(labels)
        changed = " ".join(text.splitlines()[line - 1].split())[:100]
        return Outcome(labels, f"{labels[0]}: {original.name}:{line}: {kind}: {changed}")

    files = options.files or [*DECODERS, *EXAMPLES]
    every = [(file, *mutant) for file in files for mutant in mutants_of(file.read_text())]
    random.Random(0).shuffle(every)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["LOCKSTEP_CACHE_DIR"] = cache
        sweep(options, every[options.seed :][: options.count], judge)


def check_rewrites(options: argparse.Namespace) -> None:
    def judge(seed: int, folder: Path) -> Outcome:
        spec, rewrite = folder / "spec.mlir", folder / "rewrite.mlir"
        for path, text in zip((spec, rewrite), random_pair(seed), strict=True):
            path.write_text(text)
        sides = (rewrite, "--against", spec, *backend_of(options))
        done = lockstep("check", *sides, "--seed", seed)
        remark = f"seed {seed}: {done.stdout}{done.stderr}" if done.returncode else ""
        return Outcome([done.stdout.partition(":")[0] or "error"], remark)

    os.environ["LOCKSTEP_CACHE_DIR"] = ""
    sweep(options, range(options.seed, options.seed + (options.count or 1000)), judge)


def count_false_alarms(options: argparse.Namespace) -> None:
    verdicts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LOCKSTEP_CACHE_DIR"] = folder
        long = Path(folder, "long.mlir")
        long.write_text(LONG_MATMUL)
        for seed in range(options.seed, options.seed + (options.count or 100)):
            for words in (CASES, [long, "--range", "0:1", "--trials", 3]):
                check = lockstep("check", *words, "--backend", "sim", "--seed", seed, "--json")
                report = json.loads(check.stdout)
                verdicts.update(report.get("counts") or [report["verdict"]])
                for file in report.get("files", [report]):
                    if file.get("verdict") != "agree":
                        print(f"seed {seed}: {file.get('text', file)}")
            print(f"up to seed {seed} on sim: {dict(verdicts)}", flush=True)


def peak_bytes(*words: object) -> int:
    child = subprocess.Popen([COMMAND, *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return usage.ru_maxrss * 1024


def cost_of(case: Path) -> float:
    runs = seconds(lambda: [lockstep("run", case, "--backend", name) for name in ("ref", "sim")])
    return seconds(lambda: lockstep("check", case, "--backend", "sim")) / runs


def measure_cost(_: argparse.Namespace) -> None:
    os.environ["LOCKSTEP_CACHE_DIR"] = ""
    median = statistics.median(map(cost_of, CASES))
    print(f"a check takes {median:.1f} times a run on ref and one on sim, at the median")
    for name, arrays in (("add", 3), ("softmax", 2)):
        check = ("check", ROOT / f"examples/{name}.mlir", "--backend", "sim", "--trials", 1)
        small, large = (peak_bytes(*check, "--shape", f"{rows}x2048") for rows in (1024, 3072))
        growth = (large - small) / (arrays * 4 * 2048 * 2048)
        print(f"{name}: {growth:.1f} bytes of memory for each byte of arguments and results")


def time_examples(options: argparse.Namespace) -> None:
    os.environ["LOCKSTEP_CACHE_DIR"] = ""

    def check(command: Path, words: str) -> None:
        line = [str(command.resolve()), "check", *words.split(), "--backend", "sim"]
        done = subprocess.run(line, cwd=ROOT / "examples", capture_output=True, text=True)
        assert done.returncode == words.startswith("bug/"), done.stdout + done.stderr

    for words in EXAMPLE_CHECKS:
        checks = (partial(check, command, words) for command in (COMMAND, *options.files))
        ours, theirs = race(*checks, rounds=5)
        row("check", words.split()[0], ours, "the other build", theirs)


if __name__ == "__main__":
    parts = {
        "mutants": plant_mutants,
        "rewrites": check_rewrites,
        "alarms": count_false_alarms,
        "cost": measure_cost,
        "examples": time_examples,
    }
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--count", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--backend", default="ref")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=math.inf)
    arguments = parser.parse_intermixed_args()
    parts[arguments.part](arguments)
