"""The model's sectors and bank conflicts beside a GPU's own counters, which Nsight Compute reads.

Each launch is one warp that makes one access, at the offsets that a table gives its lanes.
"""

import csv
import ctypes
import os
import random
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import lockstep

LANES = 32
ABSENT = -1  # a lane that takes no part
DATA_BYTES = 8192
METRICS = {
    "wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum",
    "conflicts": "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
    "loaded": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "stored": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
}
KERNEL = """.version 8.3
.target sm_90
.address_size 64
.visible .entry probe(.param .u64 table, .param .u64 data) {
  .shared .align 1024 .b8 tile[8192];
  .reg .b32 %t, %o, %s, %a, %b, %c, %d; .reg .b64 %g, %w, %own; .reg .pred %p;
  ld.param.u64 %own, [table]; ld.param.u64 %g, [data]; mov.u32 %t, %tid.x;
  mul.wide.u32 %w, %t, 4; add.u64 %own, %own, %w; ld.global.u32 %o, [%own];
  setp.ge.s32 %p, %o, 0; cvt.u64.u32 %w, %o; add.u64 %g, %g, %w;
  mov.u32 %s, tile; add.u32 %s, %s, %o;
  mov.u32 %a, %t; mov.u32 %b, %t; mov.u32 %c, %t; mov.u32 %d, %t;
  ACCESS;
  xor.b32 %a, %a, %b; xor.b32 %c, %c, %d; xor.b32 %a, %a, %c; st.global.u32 [%own], %a;
  ret;
}
"""
ACCESSES = {
    "@%p ld.volatile.shared.u8 %a, [%s]": 1,
    "@%p ld.volatile.shared.u32 %a, [%s]": 4,
    "@%p ld.volatile.shared.v2.u32 {%a, %b}, [%s]": 8,
    "@%p ld.volatile.shared.v4.u32 {%a, %b, %c, %d}, [%s]": 16,
    "@%p st.volatile.shared.u32 [%s], %a": 4,
    "@%p st.volatile.shared.v2.u32 [%s], {%a, %b}": 8,
    "@%p st.volatile.shared.v4.u32 [%s], {%a, %b, %c, %d}": 16,
    "@%p atom.shared.add.u32 %a, [%s], %b": 4,
    "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%a, %b, %c, %d}, [%s]": 16,
    "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%a, %b}, [%s]": 16,
    "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%s], {%a, %b, %c, %d}": 16,
    "@%p ld.global.u32 %a, [%g]": 4,
    "@%p ld.global.v4.u32 {%a, %b, %c, %d}, [%g]": 16,
    "@%p st.global.v2.u32 [%g], {%a, %b}": 8,
}


class Probe(NamedTuple):
    access: str
    pattern: str
    offsets: list[int]


def patterns(may_be_absent: bool) -> Iterator[tuple[str, list[int]]]:
    """Each lane's element."""
    lanes, draw = range(LANES), random.Random(0).randrange
    for step in (0, 1, 2, 8, 9):
        yield f"lane * {step}", [lane * step for lane in lanes]
    for period in (2, 4, 8, 16):
        yield f"lane / {period}", [lane // period for lane in lanes]
        yield f"lane % {period}", [lane % period for lane in lanes]
    yield "lane / 2 * 2", [lane // 2 * 2 for lane in lanes]
    yield "lane / 8 * 8", [lane // 8 * 8 for lane in lanes]
    yield "pairs two apart", [lane // 4 * 2 + lane % 2 for lane in lanes]
    yield "pairs in one half", [lane // 2 if lane < LANES // 2 else lane for lane in lanes]
    yield "random", [draw(256) for _ in lanes]
    yield "random pairs", [element for _ in lanes[::2] for element in [draw(256)] * 2]
    if may_be_absent:
        yield "the first 8", [lane if lane < 8 else ABSENT for lane in lanes]
        yield "the first 16", [lane if lane < 16 else ABSENT for lane in lanes]
        yield "even lanes", [ABSENT if lane % 2 else lane // 2 for lane in lanes]


def probes() -> Iterator[Probe]:
    for access, size in ACCESSES.items():
        for name, elements in patterns(access.startswith("@")):
            yield Probe(access, name, [max(element * size, ABSENT) for element in elements])


def aligned(count: int) -> np.ndarray:
    room = np.zeros(count + 64, np.int32)
    return room[-room.ctypes.data % 256 // 4 :][:count]


def count_on_model(probe: Probe) -> dict[str, int]:
    table, profiles = aligned(LANES), list[lockstep.Profile]()
    table[:] = probe.offsets
    lockstep.ptx.Kernel(KERNEL.replace("ACCESS", probe.access)).launch(
        table, aligned(DATA_BYTES // 4), block=LANES, find_faults=False, profile=profiles.append
    )
    counts = profiles[0].counts
    return {
        "wavefronts": counts["shared_load_wavefronts"] + counts["shared_store_wavefronts"],
        "conflicts": profiles[0].bank_conflicts,
        "loaded": counts["global_load_sectors"],
        "stored": counts["global_store_sectors"],
    }


def launch_on_gpu() -> None:
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        if status := getattr(driver, name)(*arguments):
            sys.exit(f"{name} failed with status {status}")

    context, module, function, table, data = (ctypes.c_void_p() for _ in range(5))
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    for buffer in (table, data):
        call("cuMemAlloc_v2", ctypes.byref(buffer), ctypes.c_size_t(DATA_BYTES))
    parameters = (ctypes.c_void_p * 2)(ctypes.addressof(table), ctypes.addressof(data))
    loaded = None
    for probe in probes():
        if probe.access != loaded:
            text = KERNEL.replace("ACCESS", loaded := probe.access).encode()
            call("cuModuleLoadData", ctypes.byref(module), text)
            call("cuModuleGetFunction", ctypes.byref(function), module, b"probe")
        offsets = (ctypes.c_int32 * LANES)(*probe.offsets)
        call("cuMemcpyHtoD_v2", table, offsets, ctypes.c_size_t(ctypes.sizeof(offsets)))
        call("cuLaunchKernel", function, 1, 1, 1, LANES, 1, 1, 0, None, parameters, None)
    call("cuCtxSynchronize")


def count_on_gpu() -> list[dict[str, int]]:
    options = ["--csv", "--page=raw", "--clock-control=none", "--cache-control=none"]
    command = ["ncu", *options, "--metrics", ",".join(METRICS.values())]
    said = subprocess.run(
        [*command, sys.executable, __file__, "launch"], capture_output=True, text=True, check=False
    )
    if said.returncode:
        sys.exit(f"ncu failed:\n{said.stdout}{said.stderr}")
    rows = csv.DictReader(line for line in said.stdout.splitlines() if line.startswith('"'))
    return [
        {name: int(float(row[metric].replace(",", ""))) for name, metric in METRICS.items()}
        for row in rows
        if row["ID"]
    ]


def main() -> None:
    os.environ["LOCKSTEP_PTXAS"] = ""  # registers do not matter here
    equal, total = Counter[str](), 0
    for probe, real in zip(probes(), count_on_gpu(), strict=True):
        modelled = count_on_model(probe)
        total += 1
        equal.update(name for name in METRICS if modelled[name] == real[name])
        if differing := [name for name in METRICS if modelled[name] != real[name]]:
            figures = (f"{name} {modelled[name]}, GPU {real[name]}" for name in differing)
            print(f"{probe.access.split(' [')[0].split(' {')[0]}, {probe.pattern}:", *figures)
    for name in METRICS:
        print(f"{name}: the model has the GPU's count in {equal[name]} of {total} launches")


if __name__ == "__main__":
    if sys.argv[1:]:
        launch_on_gpu()
    elif shutil.which("ncu") and shutil.which("nvidia-smi"):
        main()
    else:
        print("The model's counters are not held against a GPU's: that needs one, and ncu")
