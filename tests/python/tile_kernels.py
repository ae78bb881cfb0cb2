"""cuTile kernels of the kinds that people write, each behind a function of arrays."""

import math

import cuda.tile as ct
import numpy as np

from lockstep.tile import launch

Size = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO

# ---- Attention ----


@ct.kernel
def attend(q, k, v, out, scale, group: Size, tile: Size, width: Size):
    block, head = ct.bid(0), ct.bid(1)
    queries = ct.load(q, (head, block, 0), (1, tile, width), padding_mode=ZERO).reshape((tile, -1))
    offsets = ct.arange(tile, dtype=ct.int32)
    peak = ct.full((tile, 1), -math.inf, ct.float32)
    weight, total = ct.zeros((tile, 1), ct.float32), ct.zeros((tile, width), ct.float32)
    for j in range(block + 1):
        keys = ct.load(k, (head // group, 0, j), (1, width, tile), order=(0, 2, 1))
        scores = ct.mma(queries, keys.reshape((-1, tile)), ct.zeros((tile, tile), ct.float32))
        is_past = (j * tile + offsets)[None, :] <= (block * tile + offsets)[:, None]
        scores = ct.where(is_past, scores * scale, -math.inf)
        higher = ct.maximum(peak, ct.max(scores, 1, keepdims=True))
        shares, decay = ct.exp2(scores - higher), ct.exp2(peak - higher)
        values = ct.load(v, (head // group, j, 0), (1, tile, width), padding_mode=ZERO)
        total = ct.mma(shares.astype(v.dtype), values.reshape((tile, -1)), total * decay)
        peak, weight = higher, weight * decay + ct.sum(shares, 1, keepdims=True)
    ct.store(out, (head, block, 0), (total / weight).astype(out.dtype)[None])


def causal_attention(q, k, v):
    (heads, length, width), out = q.shape, np.empty_like(q)
    constants = math.log2(math.e) / math.sqrt(width), heads // len(k), 16, width
    launch((ct.cdiv(length, 16), heads), attend, (q, k, v, out, *constants))
    return out


# ---- Layer norm ----


@ct.kernel
def normalize(x, gain, bias, out, statistics, tile: Size):
    row, width = ct.bid(0), x.shape[1]
    values = ct.load(x, (row, 0), (1, tile), padding_mode=ZERO)
    mean = ct.sum(values) / width
    centred = ct.where(ct.arange(tile, dtype=ct.int32) < width, values - mean, 0)
    scale = ct.rsqrt(ct.sum(centred * centred) / width + 1e-5)
    ct.store(out, (row, 0), centred * scale * ct.load(gain, 0, tile) + ct.load(bias, 0, tile))
    ct.store(statistics, (row, 0), mean)
    ct.store(statistics, (row, 1), scale)


@ct.kernel
def normalize_backward(x, gain, statistics, incoming, dx, partial, locks, tile: Size):
    """Rows add the gradients of `gain` and `bias` to a few partial sums, each under a lock."""
    row, width = ct.bid(0), x.shape[1]
    mean, scale = ct.load(statistics, (row, 0), ()), ct.load(statistics, (row, 1), ())
    normal = (ct.load(x, (row, 0), (1, tile), padding_mode=ZERO) - mean) * scale
    dy = ct.load(incoming, (row, 0), (1, tile), padding_mode=ZERO)
    scaled = dy * ct.load(gain, 0, tile, padding_mode=ZERO)
    correction = (normal * ct.sum(normal * scaled) + ct.sum(scaled)) / width
    ct.store(dx, (row, 0), (scaled - correction) * scale)

    group = row % locks.shape[0]
    while ct.atomic_cas(locks, group, 0, 1, memory_order=ct.MemoryOrder.ACQUIRE) == 1:
        pass
    sums = ct.load(partial, (group, 0, 0), (1, 2, tile))
    ct.store(partial, (group, 0, 0), sums + ct.cat((dy * normal, dy), 0))
    ct.atomic_xchg(locks, group, 0, memory_order=ct.MemoryOrder.RELEASE)


def layer_norm(x, gain, bias, incoming):
    """The result, and the gradients of the first three."""
    (rows, width), out, dx = x.shape, np.empty_like(x), np.empty_like(x)
    tile, statistics = 1 << (width - 1).bit_length(), np.empty((rows, 2), "float32")
    launch(rows, normalize, (x, gain, bias, out, statistics, tile))
    partial, locks = np.zeros((3, 2, width), "float32"), np.zeros(3, "int32")
    launch(rows, normalize_backward, (x, gain, statistics, incoming, dx, partial, locks, tile))
    return out, dx, *partial.sum(0)


# ---- Mixture of experts ----


@ct.kernel
def apply_experts(x, experts, gates, slots, owners, out, choices: Size, tile: Size):
    """A block takes a tile of (token, choice) pairs that chose one expert. -1 is no pair."""
    slot, expert = ct.load(slots, ct.bid(0), tile), ct.load(owners, ct.bid(0), ())
    tokens, offsets = (slot // choices)[:, None], ct.arange(tile, dtype=ct.int32)
    total = ct.zeros((tile, tile), ct.float32)
    for k in range(ct.cdiv(x.shape[1], tile)):
        weights = ct.load(experts, (expert, k, ct.bid(1)), (1, tile, tile), padding_mode=ZERO)
        total = ct.mma(
            ct.gather(x, (tokens, k * tile + offsets)), weights.reshape((tile, -1)), total
        )
    gated = total / (1 + ct.exp(-total)) * ct.gather(gates, slot)[:, None]
    ct.atomic_add(out, (tokens, ct.bid(1) * tile + offsets), gated)


def mixture_of_experts(x, experts, chosen, gates):
    pairs = [np.flatnonzero(chosen == expert) for expert in range(len(experts))]
    slots = [np.pad(each, (0, -len(each) % 8), constant_values=-1) for each in pairs]
    owners = np.repeat(np.arange(len(experts), dtype="int32"), [len(each) // 8 for each in slots])
    out = np.zeros((len(x), experts.shape[2]), "float32")
    routes = gates.ravel(), np.concatenate(slots).astype("int32"), owners
    grid = len(owners), ct.cdiv(out.shape[1], 8)
    launch(grid, apply_experts, (x, experts, *routes, out, chosen.shape[1], 8))
    return out


# ---- FFT ----


def roots(rows, columns, order):
    turns = ct.arange(rows, dtype=ct.int32)[:, None] * ct.arange(columns, dtype=ct.int32) % order
    angles = turns.astype(ct.float32) * (-2 * math.pi / order)
    return ct.cos(angles), ct.sin(angles)


def complex_matmul(x, y):
    return x[0] @ y[0] - x[1] @ y[1], x[0] @ y[1] + x[1] @ y[0]


@ct.kernel
def four_step_fft(x, out, m: Size, n: Size):
    pairs = ct.load(x, (ct.bid(0), 0, 0), (1, m * n, 2)).reshape((m, n, 2))
    real = ct.extract(pairs, (0, 0, 0), (m, n, 1)).reshape((m, n))
    imaginary = ct.extract(pairs, (0, 0, 1), (m, n, 1)).reshape((m, n))
    real, imaginary = complex_matmul(roots(m, m, m), (real, imaginary))
    cosine, sine = roots(m, n, m * n)
    turned = real * cosine - imaginary * sine, real * sine + imaginary * cosine
    real, imaginary = complex_matmul(turned, roots(n, n, n))
    result = ct.permute(ct.cat((real[None], imaginary[None]), 0), (2, 1, 0))
    ct.store(out, (ct.bid(0), 0, 0), result.reshape((1, m * n, 2)))


def fft(x):
    out = np.empty_like(x)
    pairs = [each.view("float32").reshape(*x.shape, 2) for each in (x, out)]
    launch(len(x), four_step_fft, (*pairs, 8, x.shape[1] // 8))
    return out
