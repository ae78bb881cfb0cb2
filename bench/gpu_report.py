"""All that only a GPU can tell, as one report. scripts/gpu-report builds, and then runs this."""

import argparse
import json
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
FORMAT_VERSION = 1
TIMED_OUT = 124
Row = dict[str, Any]


class Outcome(NamedTuple):
    status: int
    output: str


class Session:
    """Runs commands until a deadline. Each part gets a share of the time that is left."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.build: Path = options.build.resolve()
        self.rehearses: bool = options.rehearse
        self.only: str = options.only
        self.scratch = scratch
        self.end = self.part_end = time.monotonic() + options.seconds - options.spent
        self.environment = os.environ | {"PYTHONPATH": str(self.build / "python")}
        if self.rehearses:
            self.environment["LD_LIBRARY_PATH"] = str(self.build / "tests" / "cuda" / "double")

    def begin_part(self, share: float) -> None:
        now = time.monotonic()
        self.part_end = now + share * (self.end - now)

    def run(self, *words: object, **variables: str) -> Outcome:
        seconds = self.part_end - time.monotonic()
        if seconds <= 0:
            return Outcome(TIMED_OUT, "there was no time left to start it")
        try:
            process = subprocess.Popen(
                [str(word) for word in words],
                env=self.environment | variables,
                cwd=self.scratch,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                start_new_session=True,
            )
        except OSError as problem:
            return Outcome(127, str(problem))
        with process:
            try:
                output = process.communicate(timeout=seconds)[0]
                return Outcome(process.returncode, output)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                return Outcome(TIMED_OUT, process.communicate()[0] + "\nit ran out of time")
            except KeyboardInterrupt:
                os.killpg(process.pid, signal.SIGKILL)
                raise

    def lockstep(self, *words: object) -> Outcome:
        return self.run(self.build / "bin" / "lockstep", *words)


def row_of(name: str, outcome: Outcome) -> Row:
    result = {0: "passed", 77: "skipped", TIMED_OUT: "unfinished"}.get(outcome.status, "failed")
    details = "" if result == "passed" else "\n".join(outcome.output.splitlines()[-30:])
    return {"name": name, "result": result, "details": details}


def in_parallel(work: Callable[[Any], Row], items: Sequence[Any]) -> list[Row]:
    # Each process takes some of the GPU's memory for its context.
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8)) as pool:
        return list(pool.map(work, items))


def run_tests(session: Session) -> list[Row]:
    listing = session.run("ctest", "--test-dir", session.build, "--show-only=json-v1")
    if listing.status:
        return [row_of("ctest", listing)]
    tests = [
        test
        for test in json.loads(listing.output)["tests"]
        if test["name"].endswith(".cuda") and session.only in test["name"]
    ]
    # It fills much of the GPU's memory, and would take the double hours.
    alone = [test for test in tests if test["name"] == "large.cuda"]

    def run(test: Row) -> Row:
        if session.rehearses and test in alone:
            return row_of(test["name"], Outcome(77, "too large for the double"))
        return row_of(test["name"], session.run(*test["command"]))

    return [*in_parallel(run, [test for test in tests if test not in alone]), *map(run, alone)]


def describe_difference(name: str, ours: Any, theirs: Any) -> str:
    if ours.shape != theirs.shape:
        return f"{name}: the shapes are {ours.shape} and {theirs.shape}"
    as_bits = [np.frombuffer(array.tobytes(), f"V{array.itemsize}") for array in (ours, theirs)]
    differs = as_bits[0] != as_bits[1]
    if not differs.any():
        return ""
    first = int(differs.argmax())
    return (
        f"{name}: {differs.sum()} of {differs.size} elements, the first at {first}: "
        f"{ours.flat[first]} on cuda, {theirs.flat[first]} on sim"
    )


def compare_bits(session: Session, path: Path) -> Row:
    """Where they differ, a check says whether the GPU is still right. Approximate instructions,
    and the order of float atomics, may part it from the model."""
    name = str(path.relative_to(ROOT))
    inputs = sorted(path.parent.glob("in*.npy"), key=lambda file: int(file.stem[2:]))
    given: list[object] = [word for file in inputs for word in ("--input", file)]
    if options := re.search(r"^// OPTIONS:(.*)", path.read_text(), re.MULTILINE):
        given += options[1].split()
    folders = [session.scratch / backend / name for backend in ("cuda", "sim")]
    for backend, folder in zip(("cuda", "sim"), folders, strict=True):
        outcome = session.lockstep("run", path, "--backend", backend, "--out", folder, *given)
        if outcome.status:
            return row_of(name, outcome)
    files = sorted(file.name for file in folders[1].glob("*.npy"))
    if not files:
        return row_of(name, Outcome(77, "it has no output"))
    differences = [
        describe_difference(file, *(np.load(folder / file) for folder in folders)) for file in files
    ]
    if not any(differences):
        return {"name": name, "result": "same bits", "details": ""}
    check = session.lockstep("check", path, "--backend", "cuda", *given)
    result = "other bits, within the bounds" if check.status == 0 else row_of(name, check)["result"]
    details = "\n".join([*filter(None, differences), check.output.strip()])
    return {"name": name, "result": result, "details": details}


def run_comparisons(session: Session) -> list[Row]:
    paths = [*ROOT.glob("tests/cases/*/*/kernel.mlir"), *ROOT.glob("examples/*.mlir")]
    chosen = sorted(path for path in paths if session.only in str(path.relative_to(ROOT)))
    return in_parallel(lambda path: compare_bits(session, path), chosen)


def run_benchmarks(session: Session) -> list[Row]:
    if session.only not in "benchmarks":
        return []
    rows = str(session.scratch / "speed.tsv")
    small = ["--small"] if session.rehearses else []
    native = session.run(session.build / "bin" / "bench_gpu", *small, LOCKSTEP_BENCH_ROWS=rows)
    outcomes = {"beside a copy, cuBLAS and a bare launch": native}
    for name, script in ("beside PyTorch", "gpu_peers.py"), ("Llama blocks", "gpu_blocks.py"):
        if session.rehearses:
            outcomes[name] = Outcome(77, "PyTorch cannot use the double")
        else:
            path = ROOT / "bench" / script
            outcomes[name] = session.run(sys.executable, path, LOCKSTEP_BENCH_ROWS=rows)
    for name, outcome in outcomes.items():
        if outcome.status == 0 and "not measured" in outcome.output:
            outcomes[name] = Outcome(77, outcome.output)
    return [row_of(name, outcome) for name, outcome in outcomes.items()]


def read_speeds(path: Path) -> list[Row]:
    keys = ("section", "name", "unit", "lockstep", "peer", "peers", "ratio")
    speeds: list[Row] = []
    for line in path.read_text().splitlines() if path.exists() else []:
        speed: Row = dict(zip(keys, line.split("\t"), strict=False))
        numbers = {key: float(speed.get(key, "nan")) for key in ("lockstep", "peers", "ratio")}
        if all(map(math.isfinite, numbers.values())):
            speeds.append(speed | numbers)
    return speeds


def describe_gpu(session: Session) -> str:
    if session.rehearses:
        return "the test double of the driver: NO GPU WAS USED, and the times mean nothing"
    query = "--query-gpu=name,driver_version,memory.total,power.limit"
    said = session.run("nvidia-smi", query, "--format=csv,noheader")
    return said.output.strip() if said.status == 0 else "one that nvidia-smi cannot name"


PARTS = {  # each one's title, its work, and its share of the time that is left when it starts
    "bits": ("cuda's bits against sim's", run_comparisons, 0.2),
    "tests": ("Tests", run_tests, 0.5),
    "benchmarks": ("Benchmarks", run_benchmarks, 1.0),
}


def summarize(rows: list[Row]) -> str:
    counts = Counter(row["result"] for row in rows)
    return ", ".join(f"{count} {result}" for result, count in counts.most_common()) or "none"


def to_markdown(report: Row) -> str:
    lines = ["# Lockstep on a GPU", "", f"- GPU: {report['gpu']}"]
    lines += [f"- Commit: {report['commit']}", f"- Time: {report['seconds']} s"]
    for key, (title, _, _) in PARTS.items():
        lines += ["", f"## {title}", "", summarize(report[key])]
        for row in report[key]:
            if row["details"]:
                lines += ["", f"### {row['name']}: {row['result']}", ""]
                lines += [f"    {line}" for line in row["details"].splitlines()]
    if report["speeds"]:
        lines += ["", "| What | Lockstep | Peer | The peer's | Speed-up |"]
        lines += ["| --- | --: | --- | --: | --: |"]
    for speed in report["speeds"]:
        lines.append(
            "| {section}: {name} | {lockstep:.4g} {unit} | {peer} | {peers:.4g} {unit} "
            "| {ratio:.2f} |".format(**speed)
        )
    return "\n".join(lines) + "\n"


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/gpu-report", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--spent", type=float, default=0, help=argparse.SUPPRESS)
    parser.add_argument("--rehearse", action="store_true", help="on the double, with no GPU")
    parser.add_argument("--seconds", type=float, default=580, help="for all; default 580")
    parser.add_argument(
        "--only", default="", help="the tests and cases whose names hold this; or benchmarks"
    )
    parser.add_argument("--out", type=Path, help="the report's folder; default build")
    return parser.parse_args()


def main() -> int:
    options, start = read_options(), time.monotonic()
    out = options.out or options.build
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        session = Session(options, Path(scratch))
        probe = session.lockstep("run", ROOT / "examples/add.mlir", "--backend", "cuda")
        if probe.status == 3:
            print(probe.output.strip(), "\n--rehearse needs no GPU", sep="", file=sys.stderr)
            return 3
        commit = session.run("git", "-C", ROOT, "describe", "--always", "--dirty")
        report: Row = {
            "version": FORMAT_VERSION,
            "rehearsal": options.rehearse,
            "gpu": describe_gpu(session),
            "commit": commit.output.strip() if commit.status == 0 else "unknown",
        }
        for key, (title, work, share) in PARTS.items():
            session.begin_part(share)
            report[key] = work(session)
            print(f"{title}: {summarize(report[key])}", flush=True)
        report["speeds"] = read_speeds(session.scratch / "speed.tsv")
    report["seconds"] = round(options.spent + time.monotonic() - start)
    (out / "gpu-report.json").write_text(json.dumps(report, indent=1) + "\n")
    (out / "gpu-report.md").write_text(to_markdown(report))
    print(f"The report is {out / 'gpu-report.md'}")
    results = {row["result"] for key in PARTS for row in report[key]}
    return int(bool(results & {"failed", "unfinished"}))


if __name__ == "__main__":
    sys.exit(main())
