"""Plants bugs in Triton kernels, and counts those that a check finds.

    python bench/triton_bugs.py                      with lockstep.check
    TRITON_INTERPRET=1 python bench/triton_bugs.py   with allclose on one normal input

Each kernel also runs without a bug, which must pass. --sampled asks for sampled bounds, --verbose
prints the reports, and other arguments pick ops by name.
"""

import functools
import os
import sys
from pathlib import Path

import torch
from torch.nn import functional
from torch.utils._pytree import tree_leaves

import lockstep

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "python"))
import triton_ops as ops


def cases(dtype):
    """An op, its spec, its arguments and its bugs. Rows have gaps, and no size fills a block."""

    def normal(*shape):
        return torch.randn(shape).to(dtype)

    def layer_norm(x, w, b):
        return functional.layer_norm(x, w.shape, w, b)

    in_f32 = dtype == torch.float32  # in f16 these do about as well as the result's type allows
    yield ops.add, torch.add, (normal(1000), normal(1000)), [
        "load mask off by one", "no load mask", "overwrites its input", "store mask short by one",
        "store mask off by one", "grid rounds down",
    ]  # fmt: skip
    yield ops.softmax, lambda x: x.softmax(1), (normal(8, 320)[:, :300].requires_grad_(),), [
        "assumes dense rows", "masks after loading", "pads with zero", "minimum for maximum",
        "maximum starts at zero", "no maximum", "no store mask", "overwrites a saved tensor",
        "assumes a dense gradient", *["sums in f16"] * in_f32,
    ]  # fmt: skip
    yield ops.layer_norm, layer_norm, (normal(8, 320)[:, :300], normal(300), normal(300)), [
        "assumes dense rows", "divides by the block", "counts the padding", "divides by n - 1",
        "no epsilon", "epsilon outside the root", "no mask on the weight", "squares in f16",
    ]  # fmt: skip
    yield ops.column_sums, lambda x: x.sum(0), (normal(70, 100),), [
        "row mask off by one", "no atomic", "atomic of a block's scope",
        "zeroes in the first program", "starts from torch.empty",
    ]  # fmt: skip
    yield ops.matmul, torch.mm, (normal(100, 200), normal(90, 200).T), [
        "assumes a dense b", "drops the last step", "no row mask", "masks k in a only",
        "accumulates in bf16", "no column mask",
    ]  # fmt: skip
    if not in_f32:
        heads = tuple(normal(2, 100, 64) for _ in range(3))
        yield ops.attention, functional.scaled_dot_product_attention, heads, [
            "attends to the padding", "no maximum", "does not rescale", "no mask on v",
        ]  # fmt: skip


def with_allclose(op, spec, arguments):
    """In a process of its own, since an overrun may corrupt the heap; a crash counts as caught."""
    if child := os.fork():
        return {0: "agree", 1 << 8: "disagree"}.get(os.waitpid(child, 0)[1], "crash")
    expected = spec(*arguments)
    tolerance = 1e-4 if tree_leaves(expected)[0].dtype == torch.float32 else 1e-2
    pairs = list(zip(tree_leaves(op(*arguments)), tree_leaves(expected), strict=True))
    leaves = [each for each in arguments if each.requires_grad]
    if leaves:
        incoming = torch.randn_like(expected)
        gradients = (torch.autograd.grad(y, leaves, incoming.clone()) for y in pairs[0])
        pairs = [*zip(*gradients, strict=True), (op(*arguments), expected)]
    os._exit(not all(torch.allclose(a, b, tolerance, tolerance) for a, b in pairs))


def with_lockstep(op, spec, arguments):
    report = lockstep.check(
        op, against=spec, like=arguments, bounds="sampled" if "--sampled" in sys.argv else None
    )
    if "--verbose" in sys.argv:
        print(report)
    return report.verdict


def count(planted):
    """Each is a name, a bug or "", the op, its spec and its arguments."""
    judge = with_allclose if os.environ.get("TRITON_INTERPRET") else with_lockstep
    chosen = [word for word in sys.argv[1:] if not word.startswith("--")]
    bugs = caught = right = passed = 0
    for name, bug, *case in planted:
        if chosen and name.split()[0] not in chosen:
            continue
        verdict = judge(*case)
        print(f"{name}\t{bug or 'no bug'}\t{verdict}", flush=True)
        if bug:
            bugs += 1
            caught += verdict not in ("agree", "inconclusive")
        else:
            right += 1
            passed += verdict == "agree"
    print(f"caught {caught} of {bugs} bugs; passed {passed} of {right} right kernels")


if __name__ == "__main__":
    torch.manual_seed(0)
    count(
        (f"{op.__name__} {dtype}", bug, functools.partial(op, bug=bug), spec, arguments)
        for dtype in (torch.float32, torch.float16)
        for op, spec, arguments, bugs in cases(dtype)
        for bug in ["", *bugs]
    )
