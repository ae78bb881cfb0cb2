"""Tells the race that Triton itself makes from those that matter.

Where a tile has fewer elements than the block has threads, several warps load each element, and one
of them stores it. In a kernel that works in place, the spare loads race with that store, and their
values are dropped. So if all of a launch's faults are of that shape, we repeat it with the threads
in ascending and in descending order, which puts each load once before and once after the store. If
memory ends up the same to the bit, the race is only noted.
"""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from lockstep import ptx
from lockstep.errors import KernelFault

_ASCENDING, _DESCENDING = 0, 1


def _may_be_spare(fault: ptx.Fault) -> bool:
    if fault.kind != "race" or len(fault.parties) != 2:
        return False
    load, store = sorted(fault.parties, key=lambda party: party.ptx_line)
    return (
        load.block == store.block
        and load.instruction.startswith("ld.global")
        and store.instruction.startswith("st.global")
    )


def _spans(arguments: Sequence[Any]) -> list[tuple[int, int]]:
    """The address and the size of each buffer. No stride is negative."""
    buffers = [each.tensor if isinstance(each, ptx.TensorMap) else each for each in arguments]
    views = [ptx.view_of(each) for each in buffers if isinstance(each, torch.Tensor | np.ndarray)]
    spans = []
    for view in views:
        last = sum((size - 1) * step for size, step in zip(view.shape, view.strides, strict=True))
        if 0 not in view.shape:
            spans.append((view.address, (last + 1) * view.bits // 8))
    return spans


def launch_forgiving(
    launch: Callable[..., list[str]], arguments: Sequence[Any], thread_order: int
) -> list[str]:
    __tracebackhide__ = True
    spans = _spans(arguments)

    def contents() -> list[bytes]:
        return [bytes((ctypes.c_char * size).from_address(address)) for address, size in spans]

    before = contents()
    try:
        return launch(thread_order=thread_order)
    except KernelFault as error:
        if not error.faults or not all(map(_may_be_spare, error.faults)):
            raise
        after = contents()
        for order in {_ASCENDING, _DESCENDING} - {thread_order}:
            for (address, size), saved in zip(spans, before, strict=True):
                ctypes.memmove(address, saved, size)
            launch(thread_order=order, find_faults=False)
            if contents() != after:
                raise
        load = min(error.faults[0].parties, key=lambda party: party.ptx_line)
        return [
            f"{load.file}:{load.line}: this load races with a later store by another thread of its "
            "program, but the result was the same in both orders"
        ]
