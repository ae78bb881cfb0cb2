"""Triton ops for the tests and the benchmarks. `bug` plants the mistake of that name."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def add_kernel(x, y, out, n, BLOCK: tl.constexpr, BUG: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    a = tl.load(x + at, at <= n if BUG == "load mask off by one" else inside)
    b = tl.load(y + at) if BUG == "no load mask" else tl.load(y + at, inside)
    if BUG == "overwrites its input":
        tl.store(x + at, a + b, inside)
    if BUG == "store mask short by one":
        inside = at < n - 1
    if BUG == "store mask off by one":
        inside = at <= n
    tl.store(out + at, a + b, inside)


def add(x, y, bug=""):
    out, n = torch.empty_like(x), x.numel()
    programs = n // 256 if bug == "grid rounds down" else triton.cdiv(n, 256)
    add_kernel[(programs,)](x, y, out, n, 256, bug)
    return out


@triton.jit
def sum_kernel(x, out, BLOCK: tl.constexpr):
    tl.atomic_add(out, tl.sum(tl.load(x + tl.arange(0, BLOCK))))


@triton.jit
def softmax_kernel(x, out, stride, n, BLOCK: tl.constexpr, BUG: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    source = x + row * (n if BUG == "assumes dense rows" else stride) + at
    if BUG == "masks after loading":
        v = tl.where(at < n, tl.load(source), -float("inf"))
    else:
        v = tl.load(source, at < n, 0.0 if BUG == "pads with zero" else -float("inf"))
    v = v.to(tl.float32)
    if BUG == "minimum for maximum":
        v -= tl.min(tl.where(at < n, v, float("inf")))
    elif BUG == "maximum starts at zero":
        v -= tl.maximum(tl.max(v), 0.0)
    elif BUG != "no maximum":
        v -= tl.max(v)
    e = tl.exp(v)
    total = tl.sum(e.to(tl.float16)) if BUG == "sums in f16" else tl.sum(e)
    tl.store(out + row * n + at, e / total, at < (BLOCK if BUG == "no store mask" else n))


@triton.jit
def softmax_backward_kernel(y, dy, dx, row_step, step, n, BLOCK: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    p = tl.load(y + row * n + at, at < n, 0.0).to(tl.float32)
    g = tl.load(dy + row * row_step + at * step, at < n, 0.0).to(tl.float32)
    tl.store(dx + row * n + at, p * (g - tl.sum(p * g)), at < n)


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, bug):
        rows, n = x.shape
        out = x.new_empty(rows, n)
        softmax_kernel[(rows,)](x, out, x.stride(0), n, triton.next_power_of_2(n), bug)
        ctx.save_for_backward(out)
        ctx.bug = bug
        return out

    @staticmethod
    def backward(ctx, dy):
        (y,) = ctx.saved_tensors
        rows, n = y.shape
        dx = y if ctx.bug == "overwrites a saved tensor" else torch.empty_like(y)
        steps = (n, 1) if ctx.bug == "assumes a dense gradient" else dy.stride()
        softmax_backward_kernel[(rows,)](y, dy, dx, *steps, n, triton.next_power_of_2(n))
        return dx, None


def softmax(x, bug=""):
    return Softmax.apply(x, bug)


@triton.jit
def layer_norm_kernel(x, w, b, out, stride, n, BLOCK: tl.constexpr, BUG: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    source = x + row * (n if BUG == "assumes dense rows" else stride) + at
    v = tl.load(source, at < n, 0.0).to(tl.float32)
    mean = tl.sum(v) / (BLOCK if BUG == "divides by the block" else n)
    centred = v - mean if BUG == "counts the padding" else tl.where(at < n, v - mean, 0.0)
    variance = tl.sum(centred * centred) / (n - 1 if BUG == "divides by n - 1" else n)
    if BUG == "squares in f16":
        variance = tl.sum((centred * centred).to(tl.float16).to(tl.float32)) / n
    if BUG == "no epsilon":
        scale = tl.rsqrt(variance)
    elif BUG == "epsilon outside the root":
        scale = 1 / (tl.sqrt(variance) + 1e-5)
    else:
        scale = tl.rsqrt(variance + 1e-5)
    weight = tl.load(w + at) if BUG == "no mask on the weight" else tl.load(w + at, at < n)
    tl.store(out + row * n + at, centred * scale * weight + tl.load(b + at, at < n), at < n)


def layer_norm(x, w, b, bug=""):
    rows, n = x.shape
    out = x.new_empty(rows, n)
    layer_norm_kernel[(rows,)](x, w, b, out, x.stride(0), n, triton.next_power_of_2(n), bug)
    return out


@triton.jit
def column_sums_kernel(x, out, rows, n, BLOCK: tl.constexpr, BUG: tl.constexpr):
    row, at = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None], tl.arange(0, BLOCK)
    inside = (row < (rows + 1 if BUG == "row mask off by one" else rows)) & (at < n)
    part = tl.sum(tl.load(x + row * n + at, inside, 0.0).to(tl.float32), 0)
    if BUG == "no atomic":
        tl.store(out + at, tl.load(out + at, at < n) + part, at < n)
    elif BUG == "atomic of a block's scope":
        tl.atomic_add(out + at, part, at < n, scope="cta")
    else:
        if BUG == "zeroes in the first program" and tl.program_id(0) == 0:
            tl.store(out + at, 0.0, at < n)
        tl.atomic_add(out + at, part, at < n)


def column_sums(x, bug=""):
    rows, n = x.shape
    out = torch.empty(n) if bug == "starts from torch.empty" else torch.zeros(n)
    column_sums_kernel[(triton.cdiv(rows, 16),)](x, out, rows, n, triton.next_power_of_2(n), bug)
    return out.to(x.dtype)


@triton.jit
def matmul_kernel(a, b, c, m, n, k, b_row, b_column, TILE: tl.constexpr, BUG: tl.constexpr):
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    j = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    if BUG == "assumes a dense b":
        b_row, b_column = n, 1
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k - 31 if BUG == "drops the last step" else k, 32):
        at = start + tl.arange(0, 32)
        in_a = (at[None, :] < k) & (i < (m + TILE if BUG == "no row mask" else m))
        in_b = (at[:, None] < (k + 32 if BUG == "masks k in a only" else k)) & (j < n)
        x = tl.load(a + i * k + at[None, :], in_a, 0.0)
        y = tl.load(b + at[:, None] * b_row + j * b_column, in_b, 0.0)
        total = tl.dot(x, y, total, input_precision="ieee")
        if BUG == "accumulates in bf16":
            total = total.to(tl.bfloat16).to(tl.float32)
    tl.store(c + i * n + j, total, (i < m) & (j < (n + TILE if BUG == "no column mask" else n)))


def matmul(a, b, bug=""):
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    matmul_kernel[triton.cdiv(m, 64), triton.cdiv(n, 64)](a, b, c, m, n, k, *b.stride(), 64, bug)
    return c


@triton.jit
def attention_kernel(q, k, v, out, n, scale, D: tl.constexpr, BUG: tl.constexpr):
    head = tl.program_id(1) * n * D
    i, d = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None], tl.arange(0, D)[None, :]
    query = tl.load(q + head + i * D + d, i < n, 0.0)
    top, total = tl.full((64,), -float("inf"), tl.float32), tl.zeros((64,), tl.float32)
    sums = tl.zeros((64, D), tl.float32)
    for start in range(0, n, 64):
        j = start + tl.arange(0, 64)
        at = head + j[:, None] * D + d
        scores = tl.dot(query, tl.load(k + at, j[:, None] < n, 0.0).T) * scale
        if BUG != "attends to the padding":
            scores = tl.where(j[None, :] < n, scores, -float("inf"))
        new_top = tl.zeros_like(top) if BUG == "no maximum" else tl.maximum(top, tl.max(scores, 1))
        weights, shrink = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total = total * shrink + tl.sum(weights, 1)
        if BUG != "does not rescale":
            sums *= shrink[:, None]
        value = tl.load(v + at, j[:, None] < (n + 64 if BUG == "no mask on v" else n), 0.0)
        sums = tl.dot(weights.to(value.dtype), value, sums)
        top = new_top
    tl.store(out + head + i * D + d, sums / total[:, None], i < n)


def attention(q, k, v, bug=""):
    heads, n, d = q.shape
    out = torch.empty_like(q)
    attention_kernel[triton.cdiv(n, 64), heads](q, k, v, out, n, d**-0.5, d, bug)
    return out


@triton.jit
def described_matmul_kernel(a, b, c, m, n, k):
    i, j = tl.program_id(0) * 64, tl.program_id(1) * 64
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, k, 64):
        total = tl.dot(a.load([i, start]), b.load([start, j]), total)
    tl.make_tensor_descriptor(c, [m, n], [n, 1], [64, 64]).store([i, j], total.to(tl.float16))


def described_matmul(a, b):
    """With two descriptors from the host, and one that the kernel makes in scratch memory."""
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    tiles = [TensorDescriptor.from_tensor(operand, [64, 64]) for operand in (a, b)]
    described_matmul_kernel[triton.cdiv(m, 64), triton.cdiv(n, 64)](*tiles, c, m, n, k)
    return c
