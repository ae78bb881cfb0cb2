"""Plants faults in the PTX that cuda generates, and counts how many a check on sim catches.

A fault that a check lets pass is then run beside the sound PTX on further inputs. If any bit
differs, the check has missed it. The others are listed, so that a reader can judge them.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
KERNELS = [
    "tests/cuda/kernels/long_product.mlir",
    "tests/cuda/kernels/long_attention.mlir",
    "tests/kernels/convolution_f16.mlir",
    "tests/kernels/matmul_narrow.mlir --entry ragged",
    "tests/kernels/transposes.mlir --entry plus_transpose",
    "tests/kernels/softmax.mlir --entry columns",
    "tests/kernels/reductions.mlir --entry rows --shape 2x9001",
]
FURTHER_INPUTS = ("--seed 1", "--seed 2 --range 0:1", "--seed 3 --range -30:30")

SWIZZLE_128, SWIZZLE_64 = 1 << 62, 2 << 62  # in a wgmma's descriptor


def other_swizzle(found: re.Match[str]) -> str:
    if int(found[0]) >> 62 != SWIZZLE_128 >> 62:
        return found[0]
    return str(int(found[0]) - SWIZZLE_128 + SWIZZLE_64 - (1 << 64))


def next_vector(found: re.Match[str]) -> str:
    """16 bytes on, which leaves the access aligned."""
    return f"{found[1]}+{int(found[2] or 0) + 16}]"


def one_more(found: re.Match[str]) -> str:
    return f"{found[1]}{int(found[2]) + 1};"


Edit = tuple[str, str | Callable[[re.Match[str]], str]]
EDITS: dict[str, list[Edit]] = {
    "swizzle": [
        (r"\b\d{19}\b", other_swizzle),
        (r"xor\.(b\d+\s+%rd?\d+, %rd?\d+, %rd?\d+;)", r"or.\1"),
        (r"shfl\.sync\.bfly", "shfl.sync.up"),
    ],
    "offset": [(r"((?:ld|st)\.(?:global|shared)\S*\s.*\[[%\w]+)(?:\+(-?\d+))?\]", next_vector)],
    "predicate": [
        (r"@(%p\d+)", r"@!\1"),
        (r"setp\.lt\.([su])", r"setp.le.\1"),
        (r"setp\.gt\.([su])", r"setp.ge.\1"),
    ],
    "barrier": [
        (r"\b(bar\.sync|bar\.warp\.sync|fence\.proxy|wgmma\.fence|wgmma\.commit_group)[^;]*;", ""),
        (r"mbarrier\.arrive[^;]*;", ""),
        (r"mbarrier\.try_wait\S* (\w+),[^;]*;", r"setp.eq.b32 \1, 0, 0;"),
    ],
    "wait count": [
        (r"(wgmma\.wait_group\S*\s+)(\d+);", one_more),
        (r"(mbarrier\.init\S*\s+\[[^]]*\], )[^;]*;", r"\g<1>3;"),
        (r"(mbarrier\.arrive\.expect_tx.*\], )[^;]*;", r"\g<1>4096;"),
    ],
}


class Fault(NamedTuple):
    kernel: str
    kind: str
    line: int  # counted from 0
    planted: str


class Bench:
    def __init__(self, build: Path, scratch: Path, kernels: list[str]) -> None:
        self.build, self.scratch = build, scratch
        self.known: dict[tuple[str, str], list[bytes] | None] = {}
        self.sound = {kernel: self.plan(kernel, "--emit ptx").splitlines() for kernel in kernels}

    def lockstep(
        self, words: str, ptx: list[str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        environment = os.environ | {"LOCKSTEP_CACHE_DIR": str(self.scratch / "cache")}
        if ptx is not None:
            (self.scratch / "planted.ptx").write_text("\n".join(ptx) + "\n")
            environment["PLANTED_PTX"] = str(self.scratch / "planted.ptx")
            environment["LOCKSTEP_PLUGIN_PATH"] = str(self.build / "tests/cuda/planted")
        command = [str(self.build / "bin/lockstep"), *words.split(), "--backend", "sim"]
        return subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)

    def plan(self, kernel: str, flag: str) -> str:
        done = self.lockstep(f"plan {kernel} {flag}")
        if done.returncode:
            sys.exit(done.stderr)
        return done.stdout

    def faults_of(self, kernel: str) -> Iterator[Fault]:
        """Only in the entries that these shapes launch."""
        launched = {
            launch["kernel"] for launch in json.loads(self.plan(kernel, "--json"))["launches"]
        }
        entry = ""
        for number, line in enumerate(self.sound[kernel]):
            if found := re.search(r"\.(?:entry|func) (\w*)", line):
                entry = found[1]
            for kind, edits in EDITS.items():
                for pattern, replacement in edits if entry in launched else []:
                    planted = re.sub(pattern, replacement, line, count=1)
                    if planted != line:
                        yield Fault(kernel, kind, number, planted)

    def sound_outputs(self, kernel: str, inputs: str) -> list[bytes] | None:
        if (kernel, inputs) not in self.known:
            self.known[kernel, inputs] = self.outputs(kernel, inputs, self.sound[kernel])
        return self.known[kernel, inputs]

    def outputs(self, kernel: str, inputs: str, ptx: list[str]) -> list[bytes] | None:
        with tempfile.TemporaryDirectory(dir=self.scratch) as out:
            if self.lockstep(f"run {kernel} {inputs} --out {out}", ptx).returncode:
                return None
            return [file.read_bytes() for file in sorted(Path(out).glob("*.npy"))]

    def judge(self, fault: Fault) -> str:
        sound = self.sound[fault.kernel]
        faulty = [*sound[: fault.line], fault.planted, *sound[fault.line + 1 :]]
        done = self.lockstep(f"check {fault.kernel} --json --timeout 20", faulty)
        report = json.loads(done.stdout)
        if done.returncode == 1:
            return "caught: " + (report["faults"][0]["kind"] if report.get("faults") else "values")
        if done.returncode:
            return "NO VERDICT"
        for inputs in FURTHER_INPUTS:
            if self.outputs(fault.kernel, inputs, faulty) != self.sound_outputs(
                fault.kernel, inputs
            ):
                return "MISSED"
        return "passed, and gives the same bits"


def draw(bench: Bench, count: int, seed: int) -> list[Fault]:
    """Each kind of each kernel in turn, so that the rare kinds are all there."""
    generator = random.Random(seed)
    piles: dict[tuple[str, str], list[Fault]] = {}
    for kernel in bench.sound:
        for fault in bench.faults_of(kernel):
            piles.setdefault((kernel, fault.kind), []).append(fault)
    turns = []
    for pile in piles.values():
        generator.shuffle(pile)
        turns += [(turn + generator.random(), fault) for turn, fault in enumerate(pile)]
    return [fault for _, fault in sorted(turns)[:count]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=240)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="the kernels whose names hold this")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    options = parser.parse_args()
    counts: Counter[tuple[str, str]] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        kernels = [kernel for kernel in KERNELS if options.only in kernel]
        bench = Bench(options.build.resolve(), Path(scratch), kernels)
        if not bench.lockstep(f"run {kernels[0]}", ["no PTX"]).returncode:
            sys.exit("the planted PTX does not reach sim; build the tests first")
        faults = draw(bench, options.count, options.seed)
        for kernel in dict.fromkeys(fault.kernel for fault in faults):
            sound = bench.lockstep(f"check {kernel}", bench.sound[kernel])
            if sound.returncode:
                sys.exit(f"{kernel} fails with no fault planted:\n{sound.stdout}{sound.stderr}")
        for number, fault in enumerate(faults, 1):
            verdict = bench.judge(fault)
            print(f"{number} of {len(faults)}: {fault.kind}, {verdict}", file=sys.stderr)
            counts[fault.kind, verdict] += 1
            if not verdict.startswith("caught"):
                was = " ".join(bench.sound[fault.kernel][fault.line].split())
                now = " ".join(fault.planted.split()) or "nothing"
                print(
                    f"{verdict}: {fault.kernel}, line {fault.line + 1}: {was} -> {now}", flush=True
                )
    for (kind, verdict), count in sorted(counts.items()):
        print(f"{count:4} {kind:11} {verdict}")
    return int(any(verdict.isupper() for _, verdict in counts))


if __name__ == "__main__":
    sys.exit(main())
