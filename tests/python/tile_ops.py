"""Small kernels that between them hold every op of Tile IR 13.5. Each case takes a backend."""

import dataclasses
import runpy
import tempfile
from typing import Annotated

import cuda.tile as ct
import ml_dtypes
import numpy as np
from cuda.tile import _bytecode as bc
from numpy.testing import assert_allclose, assert_array_equal

import lockstep

CASES = []
N = 32
WEAK, RELAXED = bc.MemoryOrderingSemantics.WEAK, bc.MemoryOrderingSemantics.RELAXED


def case(function):
    CASES.append(function)
    return function


def normal(*shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def integers(low, high, *shape, dtype="int32", seed=0):
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


def run(backend, kernel, *arguments, grid=1):
    lockstep.tile.launch(grid, kernel, arguments, backend=backend)


ROWS = """
import cuda.tile as ct

@ct.kernel
def rows(first, second, out):
    x, y = ct.load(first, {origin}, {shape}), ct.load(second, {origin}, {shape})
"""
ROW = (
    "    ct.store(out, ({}, 0), ct.broadcast_to({}, x.shape).astype(out.dtype).reshape((1, -1)))\n"
)


def compare_rows(backend, x, y, pairs, dtype=None, rtol=0.0):
    """Each pair is an expression in the tiles `x` and `y`, and what it must give."""
    out = np.zeros((len(pairs), x.size), dtype or x.dtype)
    with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
        file.write(ROWS.format(origin=(0,) * x.ndim, shape=x.shape))
        file.writelines(ROW.format(row, text) for row, (text, _) in enumerate(pairs))
        file.flush()
        run(backend, runpy.run_path(file.name)["rows"], x, y, out)
    for row, (text, expected) in enumerate(pairs):
        expected = np.broadcast_to(expected, x.shape).astype(out.dtype).ravel()
        if rtol:
            wide = [each.astype("float64") for each in (out[row], expected)]
            assert_allclose(*wide, rtol, rtol / 10, err_msg=text)
        else:
            assert_array_equal(out[row], expected, text)


def float_arithmetic(backend, dtype, rtol):
    x, y = normal(N, dtype=dtype), normal(N, dtype=dtype, seed=1)
    a, b = x.astype("float64"), y.astype("float64")
    pairs = [
        ("x + y", a + b),
        ("x - y", a - b),
        ("x / y", a / b),
        ("x * y + x", a * b + a),
        ("-ct.abs(x) * y", -abs(a) * b),
        ("x % y", a % b),
        ("ct.ceil(x) * ct.floor(y)", np.ceil(a) * np.floor(b)),
        ("ct.maximum(x, y)", np.maximum(a, b)),
        ("ct.minimum(x, y)", np.minimum(a, b)),
        ("ct.where(x < y, x, 2)", np.where(a < b, a, 2)),
        ("ct.sqrt(ct.abs(x))", np.sqrt(abs(a))),
        ("ct.rsqrt(ct.abs(x))", abs(a) ** -0.5),
        ("ct.exp(x)", np.exp(a)),
        ("ct.exp2(x)", np.exp2(a)),
        ("ct.log(ct.abs(x))", np.log(abs(a))),
        ("ct.log2(ct.abs(x))", np.log2(abs(a))),
        ("ct.sin(x)", np.sin(a)),
        ("ct.cos(x)", np.cos(a)),
        ("ct.tan(x)", np.tan(a)),
        ("ct.sinh(x)", np.sinh(a)),
        ("ct.cosh(x)", np.cosh(a)),
        ("ct.tanh(x)", np.tanh(a)),
        ("ct.pow(ct.abs(x), y)", abs(a) ** b),
    ]
    compare_rows(backend, x, y, pairs, rtol=rtol)


@case
def floats(backend):
    float_arithmetic(backend, "float32", 2e-6)


@case
def narrow_floats(backend):
    float_arithmetic(backend, ml_dtypes.bfloat16, 2e-2)


@case
def doubles(backend):
    x, y = normal(N, dtype="float64"), integers(-4, 5, N)
    pairs = [
        ("ct.atan2(x, y.astype(ct.float64))", np.arctan2(x, y)),
        ("ct.pow(x, y)", x**y),
        ("ct.exp(x) / 3", np.exp(x) / 3),
    ]
    compare_rows(backend, x, y, pairs, rtol=1e-14)


@case
def special_floats(backend):
    x = np.array([np.nan, 1, np.nan, np.inf, -np.inf, 1e-40, -2, 0], "float32")
    y = np.array([1, np.nan, np.nan, np.inf, 3, 0, -2, 5], "float32")
    with np.errstate(invalid="ignore"):
        total = x + y
    pairs = [
        ("ct.maximum(x, y)", np.fmax(x, y)),
        ("ct.minimum(x, y, propagate_nan=True)", np.minimum(x, y)),
        ("x != y", x != y),
        ("x == y", x == y),
        ("x >= y", x >= y),
        ("ct.isnan(x)", np.isnan(x)),
        ("x + y", total),
        ("ct.add(x, y, flush_to_zero=True)", np.where(abs(total) < 1e-38, 0, total)),
    ]
    compare_rows(backend, x, y, pairs)


@case
def directed_rounding(backend):
    x, y = normal(N), normal(N, seed=1)
    a, b = x.astype("float64"), y.astype("float64")

    def down(exact):
        near = exact.astype("float32")
        return np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near)

    pairs = [
        ("ct.add(x, y, rounding_mode=ct.RoundingMode.RM)", down(a + b)),
        ("ct.sub(x, y, rounding_mode=ct.RoundingMode.RP)", -down(b - a)),
        ("ct.mul(x, y, rounding_mode=ct.RoundingMode.RZ)", np.sign(a * b) * down(abs(a * b))),
        ("ct.truediv(x, y, rounding_mode=ct.RoundingMode.RP)", -down(-a / b)),
        ("ct.sqrt(ct.abs(x), rounding_mode=ct.RoundingMode.RM)", down(np.sqrt(abs(a)))),
    ]
    compare_rows(backend, x, y, pairs)


def integer_arithmetic(backend, x, y):
    pairs = [
        ("ct.wrapping_mul(x, x)", x * x),
        ("x // 2 + y", x // 2 + y),
        ("x // 2 * 2 - x", x // 2 * 2 - x),
        ("x // y", x // y),
        ("x % y", x % y),
        ("(x & y) | (x ^ 5)", (x & y) | (x ^ 5)),
        ("~x", ~x),
        ("x << (y & 3)", x << (y & 3)),
        ("x >> (y & 3)", x >> (y & 3)),
        ("ct.maximum(x, y)", np.maximum(x, y)),
        ("ct.minimum(x, y)", np.minimum(x, y)),
        ("x < y", x < y),
    ]
    if x.dtype.kind == "i":
        pairs += [("-x", -x), ("ct.abs(x)", abs(x)), ("ct.cdiv(x, y)", -(-x // y))]
    compare_rows(backend, x, y, pairs)


@case
def signed_integers(backend):
    integer_arithmetic(backend, integers(-(2**30), 2**30, N), integers(-9, 9, N, seed=1) | 1)


@case
def unsigned_integers(backend):
    x, y = integers(0, 256, N, dtype="uint8"), integers(1, 120, N, dtype="uint8", seed=1)
    integer_arithmetic(backend, x, y)


@case
def conversions(backend):
    x, y = 40 * normal(N), integers(-(2**31), 2**31, N)
    pairs = [
        ("x.astype(ct.float16)", x.astype("float16")),
        ("x.astype(ct.bfloat16)", x.astype(ml_dtypes.bfloat16)),
        ("x.astype(ct.float8_e4m3fn)", x.astype(ml_dtypes.float8_e4m3fn)),
        ("x.astype(ct.float8_e5m2)", x.astype(ml_dtypes.float8_e5m2)),
        ("x.astype(ct.int16)", x.astype("int16")),
        ("ct.abs(x).astype(ct.uint8)", abs(x).astype("uint8")),
        ("y.astype(ct.float32)", y.astype("float32")),
        ("y.astype(ct.int8)", y.astype("int8")),
        ("y.astype(ct.uint16).astype(ct.int64)", y.astype("uint16")),
        ("y.astype(ct.int16).astype(ct.int64)", y.astype("int16")),
        ("ct.bitcast(x, ct.uint32)", x.view("uint32")),
    ]
    compare_rows(backend, x, y, pairs, "float64")


@case
def packing(backend):
    @ct.kernel
    def kernel(x, octets, halves, nibbles):
        packed = ct.pack_to_bytes(ct.load(x, 0, 4))
        ct.store(octets, 0, packed)
        ct.store(halves, 0, ct.unpack_from_bytes(packed, ct.int16))
        ct.store(nibbles, 0, ct.unpack_from_bytes(packed, ct.float4_e2m1fn).astype(ct.float32))

    x, octets, halves = normal(4), np.zeros(16, "uint8"), np.zeros(8, "int16")
    nibbles = np.zeros(32, "float32")
    run(backend, kernel, x, octets, halves, nibbles)
    assert_array_equal(octets, x.view("uint8"))
    assert_array_equal(halves, x.view("int16"))
    codes = np.stack([octets & 15, octets >> 4], 1).ravel()
    assert_array_equal(nibbles, codes.view(ml_dtypes.float4_e2m1fn).astype("float32"))


@case
def shapes(backend):
    x, y = integers(0, 999, 2, 4, 4), integers(0, 999, 2, 4, 4, seed=1)
    inserted = x.copy()
    inserted[1, 2:, :] = y[0, :2, :]
    pairs = [
        ("ct.permute(x, (2, 0, 1)).reshape(x.shape)", x.transpose(2, 0, 1).reshape(x.shape)),
        ("ct.extract(x, (1, 0, 3), (1, 4, 1))", x[1:, :, 3:]),
        ("ct.extract(ct.cat((x, y), 1), (0, 1, 0), x.shape)", y),
        ("ct.insert(x, (1, 1, 0), ct.extract(y, (0, 0, 0), (1, 2, 4)))", inserted),
        ("ct.arange(4, dtype=ct.int32)[:, None] + y", np.arange(4)[:, None] + y),
        ("ct.astile((3, 1, 4, 1), dtype=ct.int32)", [3, 1, 4, 1]),
    ]
    compare_rows(backend, x, y, pairs)


@case
def reductions(backend):
    x, y = integers(-9, 9, 4, 8, dtype="float32"), integers(1, 3, 4, 8)
    pairs = [
        ("ct.sum(x)", x.sum()),
        ("ct.max(x, 0)", x.max(0)),
        ("ct.prod(y, 1, keepdims=True)", y.prod(1, keepdims=True)),
        ("ct.argmax(x, 1, keepdims=True)", x.argmax(1, keepdims=True)),
        ("ct.argmin(x)", x.argmin()),
        ("ct.reduce(y, 0, lambda p, q: p ^ q, 0)", np.bitwise_xor.reduce(y)),
        ("ct.cumsum(x, 1)", x.cumsum(1)),
        ("ct.cumprod(y, 0, reverse=True)", y[::-1].cumprod(0)[::-1]),
    ]
    compare_rows(backend, x, y, pairs)


@case
def products(backend):
    x, y = integers(-8, 8, 2, 8, 8, dtype="float32"), integers(-8, 8, 2, 8, 8, seed=1)
    product = "ct.mma(x.astype(ct.{0}), y.astype(ct.{0}), ct.ones(x.shape, ct.{1}))"
    totals = {"float16": "float16", "float64": "float64", "int8": "int32"}
    operands = ["float32", "tfloat32", "float8_e4m3fn", *totals]
    pairs = [(product.format(each, totals.get(each, "float32")), x @ y + 1) for each in operands]
    compare_rows(backend, x, y, pairs)


@case
def scaled_product(backend):
    @ct.kernel
    def kernel(x, x_scale, y, y_scale, out):
        left, right = ct.load(x, (0, 0), (4, 64)), ct.load(y, (0, 0), (64, 4))
        scales = ct.load(x_scale, (0, 0), (4, 2)), ct.load(y_scale, (0, 0), (2, 4))
        total = ct.mma_scaled(left, scales[0], right, scales[1], ct.ones((4, 4), ct.float32))
        ct.store(out, (0, 0), total)

    x, y = integers(-4, 4, 4, 64), integers(-4, 4, 64, 4, seed=1)
    x_scale, y_scale = 2.0 ** integers(-2, 3, 4, 2), 2.0 ** integers(-2, 3, 2, 4, seed=1)
    f8, e8, out = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e8m0fnu, np.zeros((4, 4), "float32")
    run(backend, kernel, x.astype(f8), x_scale.astype(e8), y.astype(f8), y_scale.astype(e8), out)
    assert_array_equal(out, (x * x_scale.repeat(32, 1)) @ (y * y_scale.repeat(32, 0)) + 1)


@case
def control_flow(backend):
    @ct.kernel
    def kernel(x, out):
        i = ct.bid(0) + ct.num_blocks(0) * ct.bid(1)
        if i == 2:
            return
        n, steps = ct.load(x, i, ()), 0
        while True:
            if n == 1:
                break
            steps += 1
            if n % 2 == 0:
                n //= 2
                continue
            n = 3 * n + 1
        p, q = ct.arange(2, dtype=ct.int32), ct.ones(2, ct.int32)
        for j in range(1, steps, 2):
            p, q = q, p + q * (j % 3)
        ct.store(out, i, p if steps > 6 else -q)

    x, out = np.array([1, 6, 5, 7, 3, 8], "int32"), np.zeros((6, 2), "int32")
    run(backend, kernel, x, out.reshape(-1), grid=(3, 2))
    for i, steps in {0: 0, 1: 8, 3: 16, 4: 7, 5: 3}.items():
        p, q = np.arange(2), np.ones(2)
        for j in range(1, steps, 2):
            p, q = q, p + q * (j % 3)
        assert_array_equal(out[i], p if steps > 6 else -q)
    assert not out[2].any()


@case
def views(backend):
    @ct.kernel
    def kernel(x, out, counts):
        def put(row, tile):
            ct.store(out, (row, 0, 0), tile[None])

        put(0, ct.load(x, (1, 1), (4, 4), padding_mode=ct.PaddingMode.NEG_INF))
        put(1, ct.load(x, (1, 0), (4, 4), order="F", padding_mode=ct.PaddingMode.ZERO))
        put(2, ct.load(x.slice(1, 2, 7), (0, 0), (4, 4)))
        rows = ct.astile((5, 0, 3, 3), dtype=ct.int32)
        put(3, ct.gather(x, (rows[:, None], rows + 2), padding_value=9))
        ct.store(counts, 0, ct.num_tiles(x, 1, (4, 2)))

    x, out, counts = normal(7, 12).T[::2], np.zeros((4, 4, 4), "float32"), np.zeros(1, "int32")
    run(backend, kernel, x, out, counts)
    assert_array_equal(out[0], np.pad(x[4:, 4:], ((0, 2), (0, 1)), constant_values=-np.inf))
    assert_array_equal(out[1], np.pad(x[:4, 4:].T, ((0, 1), (0, 0))))
    assert_array_equal(out[2], x[:4, 2:6])
    rows = np.array([5, 0, 3, 3])
    assert_array_equal(out[3], np.pad(x, (0, 1), constant_values=9)[rows[:, None], rows + 2])
    assert counts[0] == 4


@case
def sparse_and_strided_views(backend):
    @ct.kernel
    def kernel(x, out, sums):
        ct.grid_dependency_control_wait()
        rows = ct.astile((5, 0, 3, 1), dtype=ct.int32)
        picked = ct.load_advanced_indexing(x, (rows, ct.Slice(1, 4)))
        ct.store_advanced_indexing(out, (rows, ct.Slice(2, 4)), picked)
        windows = x.tiled_view((2, 4), traversal_steps=(1, 3))
        for i in range(3):
            sums.tiled_view((2, 4)).atomic_store_add((0, 0), windows.load((i, 1)))
        ct.grid_dependency_control_launch_dependents()

    x, out, sums = integers(0, 99, 6, 7), np.zeros((6, 5), "int32"), np.zeros((2, 3), "int32")
    run(backend, kernel, x, out, sums)
    expected = np.zeros_like(out)
    expected[[5, 0, 3, 1], 2:] = x[[5, 0, 3, 1], 1:4]
    assert_array_equal(out, expected)
    assert_array_equal(sums, sum(x[i : i + 2, 3:6] for i in range(3)))


@case
def atomics(backend):
    @ct.kernel
    def kernel(x, cells, total, olds):
        i = ct.arange(8, dtype=ct.int32)
        values = ct.gather(x, (ct.bid(0), i))
        ct.atomic_add(cells, (0, i % 3), values)
        ct.atomic_max(cells, (1, i), values)
        ct.atomic_min(cells, (2, i), values)
        ct.atomic_and(cells, (3, i), values)
        ct.atomic_or(cells, (4, i), values)
        ct.atomic_xor(cells, (5, i), values)
        ct.atomic_add(total, i * 0, values.astype(ct.float16))
        if ct.bid(0) == 1:
            ct.scatter(olds, (0, i), ct.atomic_xchg(cells, (6, i), values))
            ct.scatter(olds, (1, i), ct.atomic_cas(cells, (7, i), 7 + i % 2, values), mask=i < 6)

    x, cells = integers(-30, 30, 3, 8), np.full((8, 8), 7, "int32")
    total, olds, expected = np.zeros(1, "float16"), np.zeros((2, 8), "int32"), cells.copy()
    run(backend, kernel, x, cells, total, olds, grid=3)
    np.add.at(expected[0], np.arange(8) % 3, x.sum(0))
    updates = np.maximum, np.minimum, np.bitwise_and, np.bitwise_or, np.bitwise_xor
    expected[1:6] = [update.reduce(x, initial=7) for update in updates]
    expected[6], expected[7, ::2] = x[1], x[1, ::2]
    assert_array_equal(cells, expected)
    assert total[0] == x.sum()
    assert_array_equal(olds, [[7] * 8, [7] * 6 + [0] * 2])


@dataclasses.dataclass(frozen=True)
class Affine:
    scale: float
    shift: np.ndarray


@case
def kinds_of_arguments(backend):
    wide = Annotated[ct.Array, ct.ArrayAnnotation(index_dtype=ct.int64, static_shape_dims=(0,))]

    @ct.kernel
    def kernel(arrays, pair, affine, out: wide, large: ct.ScalarInt64, negate, like):
        total = ct.zeros(out.shape[0], like)
        for i in range(len(arrays)):
            total += ct.load(arrays[i], 0, out.shape[0], padding_mode=ct.PaddingMode.ZERO)
        total = total * pair[1] * affine.scale + ct.load(affine.shift, 0, 4) + (large >> 40)
        ct.store(out, 0, ct.where(ct.load(pair[0], 0, 4) ^ negate, total, 0))

    arrays = [np.arange(4, dtype="float32"), np.ones(8, "float32")[::4]]
    mask, out = np.array([False, False, True, False]), np.zeros(4, "float32")
    affine = Affine(0.5, np.full(4, 10, "float32"))
    run(backend, kernel, arrays, (mask, 4), affine, out, 3 << 40, True, ct.float32)
    assert_array_equal(out, [15, 17, 0, 19])


@case
def debugging(backend):
    @ct.kernel
    def kernel(x, n):
        n = ct.assume_divisible_by(n, 4)
        ct.assert_(ct.load(x, 0, 4) < n, "too large")
        ct.print("block", ct.bid(0), ct.load(x, 0, 4))
        ct.printf("%5.2f and %x\n", 1.5, n * 4)

    run(backend, kernel, np.arange(4, dtype="int32"), 4)


# ---- Ops that no cuTile kernel holds, written with the front end's encoders ----


def encode(body, version=bc.BytecodeVersion.V_13_5):
    """A kernel that takes a pointer to i32. `body` gets the writer, the code and that pointer."""
    bytecode = bytearray()
    with bc.write_bytecode(1, bytecode, version) as writer:
        types = writer.type_table
        pointer = types.tile(types.pointer(types.I32, bc.PtrAttr.Missing), ())
        with writer.function("kernel", [pointer], [], True, {}, bc.MISSING_DEBUG_ATTR_ID) as built:
            body(writer, built.code_builder, built.parameters[0])
            bc.encode_ReturnOp(built.code_builder, [])
    return bytes(bytecode)


def constant(types, code, value):
    return bc.encode_ConstantOp(code, types.tile(types.I32, ()), np.int32(value).tobytes())


@case
def pointers(backend):
    def body(writer, code, x):
        types = writer.type_table
        number, address = types.tile(types.I32, ()), types.tile(types.I64, ())
        pointer = types.tile(types.pointer(types.I32, bc.PtrAttr.Missing), ())
        token = bc.encode_MakeTokenOp(code, types.Token)

        def at(base, index):
            return bc.encode_OffsetOp(code, pointer, base, constant(types, code, index))

        def load(place):
            operands = place, None, None, token
            return bc.encode_LoadPtrTkoOp(code, number, types.Token, *operands, WEAK, None, None)

        def store(place, value):
            operands = place, value, None, token
            return bc.encode_StorePtrTkoOp(code, types.Token, *operands, WEAK, None, None)

        table = np.array([5, 2**30 + 7], "int32")
        writer.global_section.define_global("table", types.tile(types.I32, (2,)), table.tobytes())
        factor, token = load(at(bc.encode_GetGlobalOp(code, pointer, "table"), 1))
        value, token = load(x)
        scratch = bc.encode_AllocaOp(code, pointer, 4, 16, False)
        token = store(at(scratch, 3), bc.encode_MulhiIOp(code, number, value, factor))
        token = bc.encode_MemoryFenceAliasTkoOp(code, types.Token, token)
        value, token = load(at(scratch, 3))
        bits = bc.encode_PtrToIntOp(code, address, at(x, 1))
        floats = types.tile(types.pointer(types.F32, bc.PtrAttr.Missing), ())
        store(bc.encode_PtrToPtrOp(code, pointer, bc.encode_IntToPtrOp(code, floats, bits)), value)

    x = np.array([-3, 0], "int32")
    lockstep.compile(encode(body), backend)(x, 1, 1, 1)
    assert x[1] == (2**32 - 3) * (2**30 + 7) >> 32


@case
def multicast(backend):
    def body(writer, code, x):
        types, shared = writer.type_table, bc.PtrAttr.Multicast
        number, tile = types.tile(types.I32, ()), types.tile(types.I32, (4,))
        x = bc.encode_PtrToPtrOp(code, types.tile(types.pointer(types.I32, shared), ()), x)
        tensor_type = types.tensor_view(types.I32, (12,), (1,), shared)
        tensor = bc.encode_MakeTensorViewOp(code, tensor_type, x, [], [])
        view_type = types.partition_view((4,), tensor_type, (0,), bc.PaddingValue.Missing)
        view = bc.encode_MakePartitionViewOp(code, view_type, tensor)
        [size] = bc.encode_GetTensorShapeOp(code, [number], tensor)
        last = bc.encode_SubIOp(
            code, number, size, constant(types, code, 10), bc.IntegerOverflow.NONE
        )
        first, second = constant(types, code, 0), constant(types, code, 1)
        how, add = (RELAXED, bc.MemoryScope.SYS), bc.MultimemReductionKind.ADD
        values, _ = bc.encode_MultimemLoadReduceViewTkoOp(
            code, tile, types.Token, view, [first], None, *how, add, [False]
        )
        bc.encode_MultimemReduceViewTkoOp(
            code, types.Token, view, values, [second], None, *how, add, [False]
        )
        bc.encode_MultimemStoreViewTkoOp(
            code, types.Token, view, values, [last], None, *how, [False]
        )

    x = np.arange(12, dtype="int32")
    lockstep.compile(encode(body), backend)(x, 1, 1, 1)
    assert_array_equal(x, [0, 1, 2, 3, 4, 6, 8, 10, 0, 1, 2, 3])
