"""How good the verdict is, and what it costs: python bench/verdicts.py mutants|alarms|cost

A mutant changes the function if its bits differ from the original's, or it faults, on any of many
more inputs than a check takes. allclose sees one input of ordinary values.
"""

import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from timing import COMMAND, ROOT, seconds

CASES = sorted(ROOT.glob("tests/cases/kernels/*/kernel.mlir"))
MUTANTS, SEEDS = 260, 100
NARROWER = {"f64": "f32", "f32": "f16", "i64": "i16", "i32": "i8"}
# PyTorch's are the defaults of torch.testing.assert_close for f32.
TOLERANCES = {"1e-2": (1e-2, 1e-2), "1e-4": (1e-4, 1e-4), "PyTorch's": (1.3e-6, 1e-5)}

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


def narrowed(found: re.Match[str]) -> str:
    name, computation, wide = found.groups()
    down, up = ("truncf", "extf") if wide[0] == "f" else ("trunci", "extsi")
    stem, narrow = f"%m{name[1:]}", NARROWER[wide]
    return (
        f"{stem}_w = {computation} : {wide}\n"
        f"{stem}_n = arith.{down} {stem}_w : {wide} to {narrow}\n"
        f"{name} = arith.{up} {stem}_n : {narrow} to {wide}"
    )


def mutants_of(text: str) -> Iterator[tuple[str, str]]:
    bound = r"(?<=constant )\d+(?= : (?:index|i\d\d))|(?<= to )\d+(?= [{s])"
    rules = [
        ("a bound off by one", bound, lambda m: str(int(m[0]) + 1)),
        ("a bound off by one", bound, lambda m: str(int(m[0]) - 1)),
        ("a bound off by one", r"(?<=, |[if] )([ous][lg])t\b", lambda m: f"{m[1]}e"),
        ("a swapped operand", r"(?<= )(%\w+), (%\w+)(?= : )", lambda m: f"{m[2]}, {m[1]}"),
        ("a wrong identity", r"(?<=constant )0\.0\b", lambda m: "1.0"),
        ("a wrong identity", r"(?<=constant )0x[7F]F800000", lambda m: "0.0"),
        (
            "a narrower type",
            r"(%\w+) = ((?:arith|math)\.\w+ %[^:\n]*) : ([fi](?:32|64))$",
            narrowed,
        ),
    ]
    for kind, pattern, change in rules:
        for found in re.finditer(pattern, text, re.MULTILINE):
            if "//" not in text[text.rfind("\n", 0, found.start()) + 1 : found.start()]:
                yield kind, text[: found.start()] + change(found) + text[found.end() :]


def outputs(path: Path, folder: Path) -> list[np.ndarray] | None:
    if lockstep("run", path, "--backend", "ref", "--out", folder, "--timeout", 10).returncode:
        return None
    return [np.load(file) for file in sorted(folder.iterdir())]


def judge(case: Path, kind: str, text: str) -> Counter[str]:
    with tempfile.TemporaryDirectory() as name:
        mutant = Path(name, "mutant.mlir")
        mutant.write_text(text)
        check = ("check", mutant, "--against", case, "--backend", "ref", "--timeout", 10)
        status = lockstep(*check).returncode
        if status == 2:
            return Counter(invalid=1)
        if status != 1 and lockstep(*check, "--exact", "--trials", 60, "--seed", 1).returncode != 1:
            return Counter(planted=1)
        if status != 1:
            changed = set(text.splitlines()) - set(case.read_text().splitlines())
            print(f"missed in {case.parent.name}, {kind}: {sorted(changed)[0].strip()}")
        tally = Counter({"planted": 1, "changed": 1, "lockstep": status == 1})
        got, expected = outputs(mutant, Path(name, "got")), outputs(case, Path(name, "expected"))
        for label, (rtol, atol) in TOLERANCES.items():
            tally[f"allclose at {label}"] = got is None or not all(
                a.shape == b.shape and np.allclose(a, b, rtol, atol, equal_nan=True)
                for a, b in zip(got, expected or [], strict=True)
            )
        return tally


def plant_mutants() -> None:
    every = [(case, *mutant) for case in CASES for mutant in mutants_of(case.read_text())]
    random.Random(0).shuffle(every)
    total: Counter[str] = Counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        while every and total["changed"] < MUTANTS:
            batch, every = every[:20], every[20:]
            total = sum(pool.map(lambda mutant: judge(*mutant), batch), total)
    print(f"{total['planted']} mutants compile, and {total['changed']} change the function")
    for label in ("lockstep", *(f"allclose at {label}" for label in TOLERANCES)):
        print(f"  {label:24} catches {total[label]}: {total[label] / total['changed']:.1%}")


def count_false_alarms() -> None:
    verdicts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LOCKSTEP_CACHE_DIR"] = folder
        long = Path(folder, "long.mlir")
        long.write_text(LONG_MATMUL)
        for seed in range(SEEDS):
            for words in (CASES, [long, "--range", "0:1", "--trials", 3]):
                check = lockstep("check", *words, "--backend", "sim", "--seed", seed, "--json")
                report = json.loads(check.stdout)
                verdicts.update(report.get("counts") or [report["verdict"]])
                for file in report.get("files", [report]):
                    if file.get("verdict") != "agree":
                        print(f"seed {seed}: {file.get('text', file)}")
            print(f"{seed + 1} seeds on sim: {dict(verdicts)}", flush=True)


def peak_bytes(*words: object) -> int:
    child = subprocess.Popen([COMMAND, *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return usage.ru_maxrss * 1024


def cost_of(case: Path) -> float:
    runs = seconds(lambda: [lockstep("run", case, "--backend", name) for name in ("ref", "sim")])
    return seconds(lambda: lockstep("check", case, "--backend", "sim")) / runs


def measure_cost() -> None:
    os.environ["LOCKSTEP_CACHE_DIR"] = ""
    median = statistics.median(map(cost_of, CASES))
    print(f"a check takes {median:.1f} times a run on ref and one on sim, at the median")
    for name, arrays in (("add", 3), ("softmax", 2)):
        check = ("check", ROOT / f"examples/{name}.mlir", "--backend", "sim", "--trials", 1)
        small, large = (peak_bytes(*check, "--shape", f"{rows}x2048") for rows in (1024, 3072))
        growth = (large - small) / (arrays * 4 * 2048 * 2048)
        print(f"{name}: {growth:.1f} bytes of memory for each byte of arguments and results")


if __name__ == "__main__":
    parts = {"mutants": plant_mutants, "alarms": count_false_alarms, "cost": measure_cost}
    for part in sys.argv[1:] or parts:
        parts[part]()
