"""Plants faults that only the full size has, and sees whether a large check's shortcuts hide them.

Each goes into the PTX that cuda generates. As a backend's own kernel, that gets a rehearsal on
sound PTX and then few trials. As a file under --against, it stands for a hand-written kernel.

large_bugs.py [KERNEL...]    those of the table that are named, or else all
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from timing import COMMAND, ROOT, kernel_path


class Kernel(NamedTuple):
    sizes: dict[str, str]  # replaced, by the least that still take each shortcut
    buffers: tuple[str, ...]  # none if it takes tensor maps


KERNELS = {
    "matmul_f16_1024x1024x1024": Kernel({}, ()),
    "matmul_1024": Kernel({}, ("arg0", "arg1", "out0")),
    "softmax": Kernel({"8192x8192": "513x8192"}, ("arg0", "out0")),
}
STORE = r"(st\.global\.v4\.b32\s+\[([^]]*)\], \{(%r\d+), (%r\d+), (%r\d+), (%r\d+)\};)"
PLACES = """{
.reg .pred %last_block, %one_thread, %drops;
.reg .b32 %place<2>;
mov.u32 %place0, %ctaid.x;
mov.u32 %place1, %nctaid.x;
sub.u32 %place1, %place1, 1;
setp.eq.u32 %last_block, %place0, %place1;
mov.u32 %place0, %tid.x;
setp.eq.and.u32 %one_thread, %place0, 200, %last_block;
"""


def at_first_store(replacement: str) -> Callable[[str], str]:
    return lambda ptx: re.sub(STORE, replacement, ptx, count=1)


def cut_results(guard: str, bits: int) -> Callable[[str], str]:
    cuts = "".join(rf"{guard} and.b32 \{word}, \{word}, {-1 << bits};\n" for word in range(3, 7))
    return lambda ptx: re.sub(STORE, cuts + r"\1", ptx)


def large_results_vanish(ptx: str) -> str:
    """It needs both a place and values that ordinary inputs do not give."""
    limit = 0.5 if "ex2" in ptx else 1000.0  # a softmax, or a matmul
    drops = "".join(
        rf"setp.gt.and.f32 %drops, \{word}, {limit}, %last_block; @%drops mov.b32 \{word}, 0;\n"
        for word in range(3, 7)
    )
    return re.sub(STORE, drops + r"\1", ptx)


FAULTS: dict[str, Callable[[str], str]] = {
    "one element is 1% too large": at_first_store(r"@%one_thread mul.f32 \3, \3, 1.01;\n\1"),
    "one thread leaves out a store": at_first_store(r"@!%one_thread \1"),
    "one thread repeats an element": at_first_store(r"@%one_thread mov.b32 \3, \4;\n\1"),
    "one thread also stores far outside": at_first_store(
        r"\1\n@%one_thread st.global.b32 [\2+100000000], \3;"
    ),
    "the last block has no barriers": lambda ptx: ptx.replace("bar.sync", "@!%last_block bar.sync"),
    "the last block keeps 10 bits": cut_results("@%last_block", 13),
    "all blocks keep 15 bits": cut_results("", 8),
    "the last block drops large results": large_results_vanish,
}


def lockstep(*words: Any, environment: dict[str, str] | None = None) -> str:
    command = [COMMAND, *map(str, words), "--backend", "sim"]
    done = subprocess.run(command, env=os.environ | (environment or {}), capture_output=True)
    assert done.stdout, done.stderr.decode()
    return done.stdout.decode()


def verdict_of(said: str) -> str:
    report = json.loads(said)
    return str(report["faults"][0]["kind"] if report.get("faults") else report["verdict"])


def plant_in(name: str, folder: Path) -> None:
    spec, planted = folder / f"{name}.mlir", folder / "planted.ptx"
    source = kernel_path(name).read_text()
    for old, new in KERNELS[name].sizes.items():
        source = source.replace(old, new)
    spec.write_text(source)
    (launch,) = json.loads(lockstep("plan", spec, "--json"))["launches"]
    sound = lockstep("plan", spec, "--emit", "ptx").replace("\n{\n", "\n" + PLACES, 1)
    plugin = {
        "LOCKSTEP_PLUGIN_PATH": str(ROOT / "build/tests/cuda/planted"),
        "PLANTED_PTX": str(planted),
        "PLANTED_ONCE": "1",
    }
    shape = ("--grid", launch["grid"][0], "--block", launch["block"][0])
    for fault, plant in {"none": str, **FAULTS}.items():
        planted.write_text(plant(sound))
        assert fault == "none" or plant(sound) != sound
        said = lockstep("check", spec, "--json", environment=plugin)
        verdicts = [verdict_of(said)]
        assert fault != "none" or "had a batch of" in said, "there was no rehearsal"
        # A buffer is two pointers, and an offset, a size and a stride that the kernel knows anyway.
        if params := ",".join(f"{buffer},{buffer},0,0,0" for buffer in KERNELS[name].buffers):
            # All the trials of a sound kernel would take minutes.
            trials = ("--trials", 1) if fault == "none" else ()
            words = ("--against", spec, "--params", params, *shape, *trials, "--json")
            verdicts.append(verdict_of(lockstep("check", planted, *words)))
        print(f"{name:28}{fault:38}", *(f"{verdict:16}" for verdict in verdicts), flush=True)


def main() -> None:
    print(f"{'':66}", f"{'generated':16}", "--against")
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or KERNELS:
            plant_in(name, Path(folder))


if __name__ == "__main__":
    main()
