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


def assert_has_bits_of_level_0(text, *inputs):
    kernels = [lockstep.compile(text, "ref", opt_level=level) for level in (0, 3)]
    for arguments in inputs:
        assert bits_of(kernels[1](*arguments)) == bits_of(kernels[0](*arguments))


def row_reduction(rows, element, body):
    """Its argument and result are f64, since NumPy lacks bf16."""
    narrow = "arith.truncf %x : !x to !t" if element != "f64" else "tensor.cast %x : !x to !t"
    widen = "arith.extf %r : !r to !y" if element != "f64" else "tensor.cast %r : !r to !y"
    return f"""
      !e = {element} !x = tensor<{rows}x?xf64> !t = tensor<{rows}x?x!e>
      !y = tensor<{rows}xf64> !r = tensor<{rows}x!e>
      func.func @f(%x: !x) -> !y {{
        %t = {narrow}
        %first = tensor.extract_slice %t[0, 0] [{rows}, 1] [1, 1] : !t to !r
        %r = linalg.reduce ins(%t : !t) outs(%first : !r) dimensions = [1] (%term: !e, %s: !e) {{
          {body}
          linalg.yield %next : !e
        }}
        %y = {widen}
        return %y : !y
      }}"""


@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "f64"])
@pytest.mark.parametrize("op", ["maximumf", "minimumf", "maxnumf", "minnumf"])
def test_an_extreme_minds_zeros_and_nans(op, element):
    values = [0.0, 1e-40, 1e-7, 1.0, np.inf, np.nan]
    values += [-value for value in values]
    x = np.array([[usual] * 99 for usual in values for _ in values])
    x[np.arange(len(x)), np.arange(len(x)) % 99] = values * len(values)
    body = f"%next = arith.{op} %term, %s : !e"
    assert_has_bits_of_level_0(row_reduction(len(x), element, body), [x])


@pytest.mark.parametrize("rows", [1, 3, 37])
@pytest.mark.parametrize("element", ["bf16", "f32"])
def test_a_sum_along_rows_keeps_its_order(rows, element):
    body = "%e = math.sin %term : !e %next = arith.addf %e, %s : !e"
    draw = np.random.default_rng(0).standard_normal
    inputs = [[draw((rows, terms))] for terms in (1, 31, 32, 1001)]
    assert_has_bits_of_level_0(row_reduction(rows, element, body), *inputs)


def test_a_short_loop_that_selects_from_a_long_formula_compiles():
    """LLVM's search for CRC loops would take each path through erf."""
    text = """
      func.func @f(%x: tensor<16xf64>) -> f64 {
        %one = arith.constant 1.0 : f64
        %least = affine.for %i = 0 to 16 iter_args(%so_far = %one) -> f64 {
          %term = tensor.extract %x[%i] : tensor<16xf64>
          %e = math.erf %term : f64
          %next = arith.minnumf %so_far, %e : f64
          affine.yield %next : f64
        }
        return %least : f64
      }"""
    assert_has_bits_of_level_0(text, [np.linspace(2, -1, 16)])


def test_products_of_bf16_are_rounded_where_they_are_not_exact():
    text = """
      !a = tensor<?x?xf32> !b = tensor<?x?xbf16>
      func.func @f(%x: !a, %y: !a, %z: !a) -> !a {
        %a = arith.truncf %x : !a to !b
        %b = arith.truncf %y : !a to !b
        %r = linalg.matmul ins(%a, %b : !b, !b) outs(%z : !a) -> !a
        return %r : !a
      }"""
    draw = np.random.default_rng(0).standard_normal
    inputs = []
    for left, right in [(0, 0), (-40, -100), (-100, -40), (40, 86), (86, 40)]:
        x, y = draw((13, 101), np.float32), draw((101, 71), np.float32)
        x[-4:] *= np.float32(2.0**left)
        y[:, -40:] *= np.float32(2.0**right)
        inputs.append([x, y, np.zeros((13, 71), np.float32)])
    assert_has_bits_of_level_0(text, *inputs)


def is_threaded(text, folder):
    lockstep.compile(text, "ref", dump_ir=folder)
    return "lockstep.parallel." in (folder / "3-lowered.mlir").read_text()


CONSTANTS = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %rows = memref.dim %y, %c0 : !m
  %columns = memref.dim %y, %c1 : !m"""
SINE = """
  %v = memref.load %{source}[%{row}, %j] : !m
  %s = math.sin %v : f32
  memref.store %s, %y[%{target}, %j] : !m"""
LOOPS = {
    "parallel": (
        True,
        "scf.parallel (%i, %j) = (%c1, %c0) to (%rows, %columns) step (%c3, %c1) {"
        + SINE.format(source="x", row="i", target="i")
        + "}",
    ),
    "forall": (
        True,
        "scf.forall (%i, %j) in (%rows, %columns) {"
        + SINE.format(source="y", row="i", target="i")
        + "}",
    ),
    "nested": (
        True,
        """scf.for %i = %c1 to %rows step %c1 { scf.for %j = %c3 to %columns step %c3 {
        scf.for %k = %c0 to %c3 step %c1 {"""
        + SINE.format(source="y", row="i", target="i")
        + "}}}",
    ),
    "broken_promise": (
        False,
        """scf.parallel (%i, %j) = (%c0, %c0) to (%rows, %columns) step (%c1, %c1) {
        %t = arith.remui %i, %c3 : index"""
        + SINE.format(source="x", row="i", target="t")
        + "}",
    ),
    "carried": (
        False,
        """scf.for %i = %c1 to %rows step %c1 { scf.for %j = %c0 to %columns step %c1 {
        %p = arith.subi %i, %c1 : index"""
        + SINE.format(source="y", row="p", target="i")
        + "}}",
    ),
}


def loop_function(loop):
    return f"!m = memref<?x?xf32>\nfunc.func @f(%x: !m, %y: !m) {{{CONSTANTS}\n{loop}\nreturn\n}}"


@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_is_threaded_only_if_that_keeps_its_bits(name, tmp_path):
    is_independent, text = LOOPS[name][0], loop_function(LOOPS[name][1])
    assert is_threaded(text, tmp_path) == is_independent
    kernels = [lockstep.compile(text, "ref", opt_level=level) for level in (0, 3)]
    for shape in [(701, 397), (2, 70_001), (1, 5), (0, 3)]:
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        plain, tuned = x + 1, x + 1
        kernels[0](x, plain)
        kernels[1](x, tuned)
        assert plain.tobytes() == tuned.tobytes()


def test_a_threaded_loop_reports_its_first_fault():
    kernel = lockstep.compile(loop_function(LOOPS["parallel"][1]), "ref")
    with pytest.raises(lockstep.KernelFault, match="index 202 of dimension 0"):
        kernel(np.ones((200, 999), np.float32), np.ones((999, 999), np.float32))


def test_results_that_are_alive_share_no_memory():
    kernel = lockstep.compile(
        """func.func @f(%x: tensor<?xi32>) -> tensor<?xi32> {
          %y = arith.addi %x, %x : tensor<?xi32>
          return %y : tensor<?xi32>
        }""",
        "ref",
    )
    alive = {}
    for turn, size in enumerate(np.random.default_rng(0).integers(1 << 15, 1 << 22, 40)):
        alive[turn % 3] = (np.asarray(kernel(np.full(size, turn, np.int32))), 2 * turn)
        assert all((result == value).all() for result, value in alive.values())


def test_tiles_of_a_matmul_share_no_scratch_memory():
    text = """
      !a = tensor<512x70xf32> !b = tensor<70x37xf32> !c = tensor<512x37xf32>
      !s = tensor<8x70xf32> !t = tensor<8x37xf32>
      func.func @f(%a: !a, %b: !b, %c: !c) -> !c {
        %d = scf.forall (%i) = (0) to (512) step (8) shared_outs(%out = %c) -> !c {
          %s = tensor.extract_slice %a[%i, 0] [8, 70] [1, 1] : !a to !s
          %t = tensor.extract_slice %out[%i, 0] [8, 37] [1, 1] : !c to !t
          %u = linalg.matmul ins(%s, %b : !s, !b) outs(%t : !t) -> !t
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %u into %out[%i, 0] [8, 37] [1, 1] : !t into !c
          }
        }
        return %d : !c
      }"""
    draw = np.random.default_rng(0).standard_normal
    arguments = [draw(shape, np.float32) for shape in [(512, 70), (70, 37), (512, 37)]]
    plain = bits_of(lockstep.compile(text, "ref", opt_level=0)(*arguments))
    tuned = lockstep.compile(text, "ref")
    assert all(bits_of(tuned(*arguments)) == plain for _ in range(20))


def test_a_gather_in_vectors_reports_its_first_bad_index():
    text = """
      !x = tensor<9xf32> !i = tensor<64xi32> !y = tensor<64xf32>
      func.func @f(%x: !x, %at: !i) -> !y {
        %e = tensor.empty() : !y
        %y = linalg.map ins(%at : !i) outs(%e : !y) (%i: i32, %unused: f32) {
          %j = arith.index_cast %i : i32 to index
          %v = tensor.extract %x[%j] : !x
          linalg.yield %v : f32
        }
        return %y : !y
      }"""
    at = np.zeros(64, np.int32)
    at[[21, 23]] = [-4, 9]
    with pytest.raises(lockstep.KernelFault, match="index -4 of dimension 0"):
        lockstep.compile(text, "ref")(np.ones(9, np.float32), at)
