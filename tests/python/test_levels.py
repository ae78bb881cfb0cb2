"""Tuned ref gives the bits of level 0. LOCKSTEP_LEVEL_SEEDS=FIRST:END tries other programs."""

import os

import numpy as np
import pytest
from tensor_programs import Program

import lockstep

SEEDS = range(*map(int, os.environ.get("LOCKSTEP_LEVEL_SEEDS", "0:60").split(":")))
with open("/proc/cpuinfo") as cpu:
    PROCESSORS = ["", "", "", "x86-64", "x86-64-v3" if " avx2 " in cpu.read() else ""]


def bits_of(results):
    """Every NaN counts as the same."""
    arrays = map(np.asarray, results if isinstance(results, tuple) else [results])
    return [
        np.where(a == a, a, a.dtype.type(0) if a.dtype.kind == "i" else np.nan).tobytes()
        for a in arrays
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_has_the_bits_of_level_0(seed, monkeypatch):
    program = Program(seed)
    plain = lockstep.compile(program.text, "ref", opt_level=0)(*program.arguments)
    monkeypatch.setenv("LOCKSTEP_CPU", PROCESSORS[seed % len(PROCESSORS)])
    tuned = lockstep.compile(program.text, "ref")
    for threads in ("", "1"):
        monkeypatch.setenv("LOCKSTEP_THREADS", threads)
        is_same = bits_of(tuned(*program.arguments)) == bits_of(plain)
        assert is_same, program.text
