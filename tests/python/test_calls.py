"""lockstep.compile, on NumPy arrays."""

import gc
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import lockstep


def elementwise(op, element):
    return f"""!t = tensor<?x?x{element}>
    func.func @f(%a: !t, %b: !t) -> !t {{
      %c = {op} %a, %b : !t
      return %c : !t
    }}"""


ADD = elementwise("arith.addf", "f32")
SCALE = """func.func @scale(%x: memref<?xf32, strided<[?], offset: ?>>, %by: f32, %n: i8)
    -> (index, i8) {
  linalg.map outs(%x : memref<?xf32, strided<[?], offset: ?>>) (%v: f32) {
    %w = arith.mulf %v, %by : f32
    linalg.yield %w : f32
  }
  %at = memref.extract_aligned_pointer_as_index %x : memref<?xf32, strided<[?], offset: ?>> -> index
  return %at, %n : index, i8
}"""


@pytest.mark.parametrize("backend", ["ref", "sim"])
@pytest.mark.parametrize(
    ("op", "element", "dtype"),
    [
        ("arith.addf", "f16", np.float16),
        ("arith.addf", "bf16", ml_dtypes.bfloat16),
        ("arith.addf", "f8E4M3FN", ml_dtypes.float8_e4m3fn),
        ("arith.addf", "f64", np.float64),
        ("arith.addi", "i16", np.int16),
        ("arith.ori", "i1", np.bool_),
    ],
)
def test_results_have_the_same_type(backend, op, element, dtype):
    a = (np.arange(12).reshape(3, 4) * 1.3).astype(dtype)
    result = lockstep.compile(elementwise(op, element), backend)(a, a[::-1])
    assert result.dtype == dtype
    assert np.array_equal(result, a + a[::-1])


def test_takes_any_layout_and_any_dlpack_producer():
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    add = lockstep.compile(ADD, "ref")
    a = np.arange(6, dtype=np.float32).reshape(2, 3)
    packed = np.zeros((2, 3), dtype=[("tag", "u1"), ("value", "f4")])
    packed["value"] = a
    frozen = np.broadcast_to(a, a.shape)
    for b in (np.asfortranarray(a), a.astype(">f4"), packed["value"], frozen, Foreign(a)):
        assert np.array_equal(add(b, a), 2 * a)


def test_a_memref_is_used_where_it_lies():
    x = np.ones(6, np.float32)
    address, n = lockstep.compile(SCALE, "ref")(x[::2], np.float64(2.5), -128)
    assert (address, n) == (x.ctypes.data, -128)
    assert x.tolist() == [2.5, 1, 2.5, 1, 2.5, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones(2, np.float32), 1.0), "takes 3 arguments, and got 2"),
        ((np.ones(2), 1.0, 1), "argument 0 has type memref.*, and got 2xf64"),
        (([1.0], 1.0, 1), "got a list, which is no array"),
        ((np.broadcast_to(np.float32(1), 2), 1.0, 1), "read-only"),
        ((np.ones(2, np.float32), "x", 1), "argument 1 has type f32"),
        ((np.ones(2, np.float32), 1.0, 256), "argument 2 has type i8"),
        ((np.ones(2, np.float32), 1.0, 1.5), "argument 2 has type i8"),
        ((None, 1.0, 1), "argument 0"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(lockstep.ArgumentError, match=message):
        lockstep.compile(SCALE, "ref")(*arguments)


def test_errors_carry_the_place(tmp_path):
    path = tmp_path / "bad.mlir"
    path.write_text("func.func @f() {\n  oops\n}")
    with pytest.raises(lockstep.CompileError, match=r"bad\.mlir:2:3") as caught:
        lockstep.compile(path)
    assert caught.value.line == 2
    ones = np.ones((1, 1), np.int32)
    with pytest.raises(lockstep.KernelFault, match="<string>:3") as caught:
        lockstep.compile(elementwise("arith.divsi", "i32"), "ref")(ones, 0 * ones)
    with pytest.raises(TypeError, match="no option 'opt'"):
        lockstep.compile(ADD, opt=1)
    with pytest.raises(FileNotFoundError):
        lockstep.compile("absent.mlir")


def test_a_path_need_not_be_utf8(root, tmp_path):
    folder = tmp_path / os.fsdecode(b"gr\xf6\xdfe")
    folder.mkdir()
    kernel, spec, ptx = folder / "add.mlir", folder / "sub.mlir", folder / "scale.ptx"
    kernel.write_text(elementwise("arith.addi", "i32"))
    spec.write_text(elementwise("arith.subi", "i32"))
    ptx.write_text((root / "examples/scale.ptx").read_text())
    report = lockstep.check(kernel, against=spec, backend="ref", repro=folder / "bug")
    assert report.verdict == "disagree" and (folder / "bug/repro.sh").exists()
    lockstep.compile(kernel, "ref", dump_ir=folder)
    assert (folder / "1-source.mlir").exists()
    assert lockstep.ptx.Kernel(ptx).name == "scale"


def test_a_dump_does_not_replace_its_module(tmp_path):
    lockstep.compile(elementwise("arith.addi", "i32"), "ref", dump_ir=tmp_path)
    with pytest.raises(lockstep.ArgumentError, match="this file is an input"):
        lockstep.compile(tmp_path / "1-source.mlir", "ref", dump_ir=tmp_path)


def test_takes_a_module_from_mlirs_bindings():
    ir = pytest.importorskip("iree.compiler.ir")
    with ir.Context():
        add = lockstep.compile(ir.Module.parse(ADD), "ref")
    assert add(np.ones((1, 1), np.float32), np.ones((1, 1), np.float32)) == 2


def test_results_outlive_the_kernel():
    a = np.ones((2, 2), np.float32)
    result = lockstep.compile(ADD, "sim")(a, a)
    gc.collect()
    assert result.sum() == 8


def test_plans_and_schedules(root):
    schedule = "split(0,4) parallelize(0,block_x) parallelize(1,unroll) parallelize(-1,thread_x)"
    add = lockstep.Kernel(root / "examples/add.mlir", "cuda", schedule=schedule)
    a = np.empty((6, 128), np.float32)
    (launch,) = add.plan(a, a)
    assert (launch.extents, launch.grid, launch.block) == ((2, 4, 128), (2, 1, 1), (128, 1, 1))
    assert add.sites()[0].grid[0] == "ceildiv(a.dim0, 4)"
    assert add.result_shapes(a, a) == [(6, 128)]
    assert ".entry scheduled" in add.emit("ptx")


def test_a_dialect_of_the_users_own(root, build):
    toy = root / "examples/toy"
    quadruple = lockstep.compile(
        toy / "kernel.mlir",
        "ref",
        irdl=[toy / "dialect.mlir"],
        passes=[(build / "examples/lib/toy.so", "register_toy_passes")],
        pipeline="lower-toy",
    )
    assert quadruple(np.ones(2, np.float32)).tolist() == [4, 4]


CALLS_BACK = """func.func private @host(memref<3xi32>, f32) -> f32
func.func @f(%m: memref<3xi32>, %x: f32) -> f32 {
  %y = call @host(%m, %x) : (memref<3xi32>, f32) -> f32
  return %y : f32
}"""


def test_a_callback_may_write_and_may_raise():
    def host(numbers, x):
        numbers += 1
        return 1 / float(x)

    f = lockstep.compile(CALLS_BACK, "ref", callbacks={"host": host})
    numbers = np.arange(3, dtype=np.int32)
    assert f(numbers, 4) == 0.25
    assert numbers.tolist() == [1, 2, 3]
    with pytest.raises(ZeroDivisionError):
        f(numbers, 0)


def test_the_gil_is_released_during_a_call():
    waits = lockstep.compile(
        """func.func private @sched_yield() -> i32
        func.func @f(%flags: memref<2xi32>) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %one = arith.constant 1 : i32
          memref.store %one, %flags[%c0] : memref<2xi32>
          scf.while : () -> () {
            %ignored = func.call @sched_yield() : () -> i32
            %go = memref.atomic_rmw andi %one, %flags[%c1] : (i32, memref<2xi32>) -> i32
            %again = arith.cmpi ne, %go, %one : i32
            scf.condition(%again)
          } do { scf.yield }
          return
        }""",
        "ref",
        opt_level=0,
    )
    flags = np.zeros(2, np.int32)
    thread = threading.Thread(target=waits, args=(flags,))
    thread.start()
    while not flags[0]:
        pass
    flags[1] = 1
    thread.join()


def test_threads_may_share_a_kernel():
    add = lockstep.compile(ADD, "ref")
    inputs = [np.full((50, 50), i, np.float32) for i in range(64)]
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda x: add(x, x)[0, 0], inputs))
    assert sums == list(range(0, 128, 2))


def resident_bytes():
    gc.collect()
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * 4096


def growth(action, count):
    for _ in range(count // 10):
        action()
    before = resident_bytes()
    for _ in range(count):
        action()
    return resident_bytes() - before


def test_calls_leave_memory_flat():
    add, a = lockstep.compile(ADD, "ref"), np.ones((4, 4), np.float32)
    assert growth(lambda: add(a, a), 100_000) < 1 << 20


def test_compiling_and_deleting_leave_memory_flat(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCKSTEP_CACHE_DIR", str(tmp_path))
    rounds = iter(range(2000))

    def compile_and_delete():
        # One in ten is new to the cache.
        value = next(rounds) // 10
        source = f"func.func @f() -> i32 {{ %x = arith.constant {value} : i32 return %x : i32 }}"
        assert lockstep.compile(source, "ref")() == value

    assert growth(compile_and_delete, 1000) < 1 << 20
