"""How good the verdict is, and what it costs.

python bench/verdicts.py mutants [--count N] [FILE...]   planted bugs, beside allclose
python bench/verdicts.py rewrites [--count N]            false alarms on careful rewrites
python bench/verdicts.py alarms [--count N]              false alarms on sim, over N seeds
python bench/verdicts.py cost
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from mutants import mutants_of
from rewrites import random_pair
from timing import COMMAND, ROOT, seconds

CASES = sorted(ROOT.glob("tests/cases/kernels/*/kernel.mlir"))
EXAMPLES = [ROOT / f"examples/{name}.mlir" for name in ("add", "softmax", "bug/spec")]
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


def lockstep(*words: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([COMMAND, *map(str, words)], capture_output=True, text=True)


def judge(original: Path, mutant: Path) -> list[str]:
    """What became of the mutant, and then which tolerance would have caught it too."""
    check = ("check", mutant, "--against", original, "--backend", "ref", "--timeout", 200, "--json")
    done = lockstep(*check)
    if done.returncode == 2:
        return ["invalid"]
    if done.returncode != 1 and json.loads(done.stdout)["bit_identical"]:
        return ["same bits"]
    if done.returncode != 1:
        return ["inconclusive" if done.returncode else "agree"]
    outcomes = ["caught"]
    close = lockstep(*check, *ALLCLOSE)
    if close.returncode == 1:
        outcomes.append("allclose, on the same inputs")
    if close.returncode == 1 and json.loads(close.stdout).get("trials", 1) == 1:
        outcomes.append("allclose, on the first of them")
    return outcomes


def plant_mutants(options: argparse.Namespace) -> None:
    files = options.files or [*DECODERS, *EXAMPLES, *CASES]
    every = [(file, *mutant) for file in files for mutant in mutants_of(file.read_text())]
    random.Random(0).shuffle(every)
    total: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        mutant = Path(folder, "mutant.mlir")
        for done, (file, kind, line, text) in enumerate(every[: options.count], 1):
            mutant.write_text(text)
            outcomes = judge(file, mutant)
            total.update(outcomes)
            if outcomes[0] not in ("caught", "invalid"):
                changed = " ".join(text.splitlines()[line - 1].split())[:100]
                print(f"{outcomes[0]}: {file}:{line}: {kind}: {changed}")
            if done % 20 == 0:
                print(f"{done} of {len(every)}: {dict(total)}", flush=True)
    print(dict(total))


def check_rewrites(options: argparse.Namespace) -> None:
    os.environ["LOCKSTEP_CACHE_DIR"] = ""
    verdicts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        spec, rewrite = Path(folder, "spec.mlir"), Path(folder, "rewrite.mlir")
        for seed in range(options.seed, options.seed + (options.count or 1000)):
            for path, text in zip((spec, rewrite), random_pair(seed), strict=True):
                path.write_text(text)
            done = lockstep("check", rewrite, "--against", spec, "--backend", "ref", "--seed", seed)
            verdicts[done.stdout.partition(":")[0] or "error"] += 1
            if done.returncode:
                print(f"seed {seed}: {done.stdout}{done.stderr}")
            if verdicts.total() % 50 == 0:
                print(f"{verdicts.total()} rewrites: {dict(verdicts)}", flush=True)
    print(dict(verdicts))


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


if __name__ == "__main__":
    parts = {
        "mutants": plant_mutants,
        "rewrites": check_rewrites,
        "alarms": count_false_alarms,
        "cost": measure_cost,
    }
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--count", type=int)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_intermixed_args()
    parts[arguments.part](arguments)
