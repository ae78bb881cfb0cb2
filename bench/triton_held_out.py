"""A second set of planted bugs, which was written after the check and not used to shape it.

    python bench/triton_held_out.py                      with lockstep.check
    TRITON_INTERPRET=1 python bench/triton_held_out.py   with allclose on one normal input

A bug replaces one piece of text in triton_held_out_ops.py. triton_bugs.py lists the other flags.
"""

# ruff: noqa: E501

import importlib.util
import math
import tempfile
from pathlib import Path

import torch
from torch.nn import functional
from triton_bugs import count

SOURCE = Path(__file__).with_name("triton_held_out_ops.py").read_text()

# For each op: what is wrong, the right text, and the wrong one.
BUGS = {
    "rms_norm": [
        ("forward assumes dense rows", "values = tl.load(x + row * stride", "values = tl.load(x + row * n"),
        ("backward assumes dense rows", "unit = tl.load(x + row * stride", "unit = tl.load(x + row * n"),
        ("squares in f16", "tl.sum(values * values)", "tl.sum((values * values).to(tl.float16).to(tl.float32))"),
        ("another epsilon", "/ n + 1e-6", "/ n + 1e-5"),
        ("saves the scale in f16", "torch.empty(rows, dtype=torch.float32)", "torch.empty(rows, dtype=torch.float16)"),
        ("no mask on the weight", "tl.load(w + at, at < n), at", "tl.load(w + at), at"),
        ("no atomic", "tl.atomic_add(dw + at, incoming * unit, at < n)", "tl.store(dw + at, tl.load(dw + at, at < n) + incoming * unit, at < n)"),
        ("the gradient is taken to be dense", "dy = dy.contiguous()", "pass"),
        ("a mean over the block", "tl.sum(weighted * unit) / n", "tl.sum(weighted * unit) / BLOCK"),
        ("dw is not zeroed", "torch.zeros(n, dtype", "torch.empty(n, dtype"),
        ("dx takes the gradient's place", "dy = dy.contiguous()", "dx = dy = dy.contiguous()"),
    ],
    "cross_entropy": [
        ("no maximum", "new_top = tl.maximum(top, tl.max(piece))", "new_top = 0.0"),
        ("the maximum starts at 0", 'top, total = -float("inf"), 0.0', "top, total = 0.0, 0.0"),
        ("the maximum is the block's", "tl.maximum(top, tl.max(piece))", "tl.max(piece)"),
        ("no rescaling", "total * tl.exp(top - new_top)", "total"),
        ("pads with -100", 'at < n, -float("inf")).to', "at < n, -100.0).to"),
        ("reads an ignored label", "label, label >= 0, 0.0)", "label)"),
        ("label 0 is ignored", "tl.where(label >= 0,", "tl.where(label > 0,"),
        ("the sum is kept in f16", "        top = new_top", "        top, total = new_top, total.to(tl.float16).to(tl.float32)"),
    ],
    "split_matmul": [
        ("no atomic", "tl.atomic_add(c + i * n + j, sums, (i < m) & (j < n))", "tl.store(c + i * n + j, tl.load(c + i * n + j, (i < m) & (j < n)) + sums, (i < m) & (j < n))"),
        ("each part adds the bias", "if part == 0:", "if part >= 0:"),
        ("the parts are added in f16", "torch.zeros(m, n, dtype=torch.float32)", "torch.zeros(m, n, dtype=torch.float16)"),
        ("accumulates in f16", "sums += tl.dot(left, right)", "sums = (sums + tl.dot(left, right)).to(tl.float16).to(tl.float32)"),
        ("assumes a dense a", "a + i * a_row", "a + i * k"),
        ("masks k in b only", "(i < m) & (at[None, :] < k), 0.0", "i < m, 0.0"),
        ("no mask on the bias", "tl.load(bias + j, j < n, 0.0)", "tl.load(bias + j)"),
        ("no row mask on the sum", "sums, (i < m) & (j < n))", "sums, j < n)"),
    ],
    "index_add": [
        ("no atomic", "tl.atomic_add(target, addend, column < width)", "tl.store(target, tl.load(target, column < width) + addend, column < width)"),
        ("works in place", "table.clone()", "table"),
        ("the load's mask is off by one", "column, column < width)", "column, column <= width)"),
        ("the atomic's scope is a block", "addend, column < width)", 'addend, column < width, scope="cta")'),
        ("an index of 8 bits", "tl.load(index + item) *", "tl.load(index + item).to(tl.int8) *"),
    ],
    "cumsum": [
        ("the carry is replaced", "carry += tl.sum(terms)", "carry = tl.sum(terms)"),
        ("the carry is in bf16", "carry += tl.sum(terms)", "carry = (carry + tl.sum(terms)).to(tl.bfloat16).to(tl.float32)"),
        ("no load mask", "base + place, place < length, 0.0)", "base + place)"),
        ("no store mask", "tl.cumsum(terms), place < length)", "tl.cumsum(terms))"),
        ("drops the last step", "range(0, length, STEP)", "range(0, length - STEP + 1, STEP)"),
    ],
    "row_max": [
        ("starts at 0", 'tl.program_id(0), -float("inf"), 0', "tl.program_id(0), 0.0, 0"),
        ("pads with 0", 'other=-float("inf")', "other=0.0"),
        ("a tie goes to the later block", "peak > best", "peak >= best"),
        ("the index lacks the offset", "offset + peak_at", "peak_at"),
        ("compares in f16", "peak > best", "peak.to(tl.float16) > tl.cast(best, tl.float16)"),
    ],
    "decode": [
        ("unused values are multiplied by 0", "tl.load(values + address, live[:, None], 0.0)", "tl.load(values + address)"),
        ("unused keys get a bias of -inf", 'key = tl.load(keys + address, live[:, None], 0.0).to(tl.float32)\n        score = tl.where(live, tl.sum(key * query, 1), -float("inf"))', 'key = tl.load(keys + address).to(tl.float32)\n        score = tl.sum(key * query, 1) + tl.where(live, 0.0, -float("inf"))'),
        ("one slot too many", "slot < used", "slot <= used"),
        ("masks with -1e4", 'query, 1), -float("inf"))', "query, 1), -1e4)"),
        ("no maximum", "higher = tl.maximum(high, tl.max(score))", "higher = 0.0"),
        ("the maximum starts at 0", 'mixed = -float("inf"), 0.0', "mixed = 0.0, 0.0"),
        ("the mass does not fade", "mass * fade", "mass"),
        ("the stride is the length", "request * slots", "request * used"),
    ],
    "softplus_gate": [
        ("exp overflows", "tl.maximum(z, 0.0) + tl.log(1 + tl.exp(-tl.abs(z)))", "tl.log(1 + tl.exp(z))"),
        ("assumes a dense x", "element * x_step", "element"),
        ("no mask on the gate", "tl.load(gate + element, valid)", "tl.load(gate + element)"),
        ("overwrites the gate", "torch.empty_like(gate)", "gate"),
        ("the mask is off by one", "element < size", "element <= size"),
    ],
}  # fmt: skip


def rms_norm(x, w):
    return functional.rms_norm(x, w.shape, w, 1e-6)


def decode(q, keys, values, lengths):
    rows = []
    for request, used in enumerate(LENGTHS):
        scores = keys[request, :used].float() @ q[request].float() / math.sqrt(q.shape[1])
        rows.append(scores.softmax(0) @ values[request, :used].float())
    return torch.stack(rows).to(q.dtype)


LENGTHS = (40, 7, 21)


def specs():
    """For each op, its spec and its arguments."""
    normal = torch.randn
    labels = torch.tensor([0, 299, -100, 17, 150, 128])
    return {
        "rms_norm": (
            rms_norm,
            (normal(6, 208)[:, :200].requires_grad_(), normal(200).requires_grad_()),
        ),
        "cross_entropy": (
            lambda x, labels: functional.cross_entropy(x, labels, reduction="none"),
            (normal(6, 300), labels),
        ),
        "split_matmul": (
            lambda a, b, bias: torch.addmm(bias, a, b),
            (normal(40, 512).half()[:, :500], normal(500, 48).half(), normal(48).half()),
        ),
        "index_add": (
            lambda table, index, source: table.index_add(0, index, source),
            (normal(140, 40), torch.tensor([3, 139, 3, 0, 77, 139]), normal(6, 40)),
        ),
        "cumsum": (lambda x: x.cumsum(1), (normal(4, 150),)),
        "row_max": (lambda x: tuple(x.max(1)), (normal(8, 150),)),
        "decode": (
            decode,
            (
                normal(3, 32).half(),
                normal(3, 48, 32).half(),
                normal(3, 48, 32).half(),
                torch.tensor(LENGTHS),
            ),
        ),
        "softplus_gate": (lambda x, z: x + functional.softplus(z), (normal(600)[::2], normal(300))),
    }


def load(text, path):
    """Triton reads a kernel's source from its file."""
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def cases(folder):
    for name, (spec, arguments) in specs().items():
        for number, (bug, right, wrong) in enumerate([("", "", ""), *BUGS[name]]):
            assert not bug or SOURCE.count(right) == 1, (name, bug)
            ops = load(SOURCE.replace(right, wrong), folder / f"{name}_{number}.py")
            yield name, bug, getattr(ops, name), spec, arguments


if __name__ == "__main__":
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        count(cases(Path(folder)))
