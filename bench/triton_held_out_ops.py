"""Right Triton ops, into whose text triton_held_out.py plants bugs."""

import torch
import triton
import triton.language as tl


@triton.jit
def rms_norm_kernel(x, w, out, scales, stride, n, BLOCK: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    values = tl.load(x + row * stride + at, at < n, 0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / n + 1e-6)
    tl.store(scales + row, scale)
    tl.store(out + row * n + at, values * scale * tl.load(w + at, at < n), at < n)


@triton.jit
def rms_norm_backward_kernel(x, w, scales, dy, dx, dw, stride, n, BLOCK: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    scale = tl.load(scales + row)
    unit = tl.load(x + row * stride + at, at < n, 0.0).to(tl.float32) * scale
    incoming = tl.load(dy + row * n + at, at < n, 0.0).to(tl.float32)
    weighted = incoming * tl.load(w + at, at < n, 0.0)
    along = tl.sum(weighted * unit) / n
    tl.store(dx + row * n + at, scale * (weighted - unit * along), at < n)
    tl.atomic_add(dw + at, incoming * unit, at < n)


class RMSNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        rows, n = x.shape
        out, scales = x.new_empty(rows, n), torch.empty(rows, dtype=torch.float32)
        rms_norm_kernel[(rows,)](x, w, out, scales, x.stride(0), n, 256)
        ctx.save_for_backward(x, w, scales)
        return out

    @staticmethod
    def backward(ctx, dy):
        x, w, scales = ctx.saved_tensors
        rows, n = x.shape
        dx, dw = x.new_empty(rows, n), torch.zeros(n, dtype=torch.float32)
        dy = dy.contiguous()
        rms_norm_backward_kernel[(rows,)](x, w, scales, dy, dx, dw, x.stride(0), n, 256)
        return dx, dw.to(w.dtype)


def rms_norm(x, w):
    return RMSNorm.apply(x, w)


@triton.jit
def cross_entropy_kernel(logits, labels, losses, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    top, total = -float("inf"), 0.0
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        piece = tl.load(logits + row * n + at, at < n, -float("inf")).to(tl.float32)
        new_top = tl.maximum(top, tl.max(piece))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(piece - new_top))
        top = new_top
    label = tl.load(labels + row)
    chosen = tl.load(logits + row * n + label, label >= 0, 0.0).to(tl.float32)
    tl.store(losses + row, tl.where(label >= 0, tl.log(total) + (top - chosen), 0.0))


def cross_entropy(logits, labels):
    losses = logits.new_empty(len(logits))
    cross_entropy_kernel[(len(logits),)](logits, labels, losses, logits.shape[1], 128)
    return losses


@triton.jit
def split_matmul_kernel(a, b, bias, c, m, n, k, a_row, PARTS: tl.constexpr):
    part = tl.program_id(1)
    i, j = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None], tl.arange(0, 64)[None, :]
    sums = tl.zeros((32, 64), tl.float32)
    for first in range(part * 32, k, PARTS * 32):
        at = first + tl.arange(0, 32)
        left = tl.load(a + i * a_row + at[None, :], (i < m) & (at[None, :] < k), 0.0)
        right = tl.load(b + at[:, None] * n + j, (at[:, None] < k) & (j < n), 0.0)
        sums += tl.dot(left, right)
    if part == 0:
        sums += tl.load(bias + j, j < n, 0.0)
    tl.atomic_add(c + i * n + j, sums, (i < m) & (j < n))


def split_matmul(a, b, bias):
    (m, k), n = a.shape, b.shape[1]
    c = torch.zeros(m, n, dtype=torch.float32)
    split_matmul_kernel[triton.cdiv(m, 32), 3](a, b, bias, c, m, n, k, a.stride(0), 3)
    return c.to(a.dtype)


@triton.jit
def index_add_kernel(source, index, table, width, BLOCK: tl.constexpr):
    item, column = tl.program_id(0), tl.arange(0, BLOCK)
    target = table + tl.load(index + item) * width + column
    addend = tl.load(source + item * width + column, column < width)
    tl.atomic_add(target, addend, column < width)


def index_add(table, index, source):
    result = table.clone()
    index_add_kernel[(len(index),)](source, index, result, source.shape[1], 64)
    return result


@triton.jit
def cumsum_kernel(x, out, length, STEP: tl.constexpr):
    base, carry = tl.program_id(0) * length, 0.0
    for begin in range(0, length, STEP):
        place = begin + tl.arange(0, STEP)
        terms = tl.load(x + base + place, place < length, 0.0).to(tl.float32)
        tl.store(out + base + place, carry + tl.cumsum(terms), place < length)
        carry += tl.sum(terms)


def cumsum(x):
    out = torch.empty_like(x)
    cumsum_kernel[(len(x),)](x, out, x.shape[1], 64)
    return out


@triton.jit
def row_max_kernel(x, largest, where, count, STEP: tl.constexpr):
    line, best, best_at = tl.program_id(0), -float("inf"), 0
    for offset in range(0, count, STEP):
        spot = offset + tl.arange(0, STEP)
        chunk = tl.load(x + line * count + spot, spot < count, other=-float("inf"))
        peak, peak_at = tl.max(chunk, 0, return_indices=True)
        best_at = tl.where(peak > best, offset + peak_at, best_at)
        best = tl.maximum(best, peak)
    tl.store(largest + line, best)
    tl.store(where + line, best_at)


def row_max(x):
    largest, where = x.new_empty(len(x)), torch.empty(len(x), dtype=torch.int64)
    row_max_kernel[(len(x),)](x, largest, where, x.shape[1], 64)
    return largest, where


@triton.jit
def decode_kernel(q, keys, values, lengths, out, slots, D: tl.constexpr):
    request, d = tl.program_id(0), tl.arange(0, D)
    query = tl.load(q + request * D + d).to(tl.float32) * D**-0.5
    used = tl.load(lengths + request)
    high, mass, mixed = -float("inf"), 0.0, tl.zeros((D,), tl.float32)
    for page in range(0, used, 16):
        slot = page + tl.arange(0, 16)
        live = slot < used
        address = (request * slots + slot[:, None]) * D + d
        key = tl.load(keys + address, live[:, None], 0.0).to(tl.float32)
        score = tl.where(live, tl.sum(key * query, 1), -float("inf"))
        higher = tl.maximum(high, tl.max(score))
        weight, fade = tl.exp(score - higher), tl.exp(high - higher)
        value = tl.load(values + address, live[:, None], 0.0).to(tl.float32)
        mixed = mixed * fade + tl.sum(weight[:, None] * value, 0)
        mass = mass * fade + tl.sum(weight)
        high = higher
    tl.store(out + request * D + d, mixed / mass)


def decode(q, keys, values, lengths):
    out = torch.empty_like(q)
    decode_kernel[(len(q),)](q, keys, values, lengths, out, keys.shape[1], q.shape[1])
    return out


@triton.jit
def softplus_gate_kernel(x, gate, out, size, x_step, WIDTH: tl.constexpr):
    element = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    valid = element < size
    z = tl.load(gate + element, valid).to(tl.float32)
    soft = tl.maximum(z, 0.0) + tl.log(1 + tl.exp(-tl.abs(z)))
    tl.store(out + element, tl.load(x + element * x_step, valid) + soft, valid)


def softplus_gate(x, gate):
    out = torch.empty_like(gate)
    softplus_gate_kernel[(triton.cdiv(len(x), 128),)](x, gate, out, len(x), x.stride(0), 128)
    return out
