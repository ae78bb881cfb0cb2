import subprocess
import sys

import pytest

import lockstep

torch = pytest.importorskip("torch")
pytest.importorskip("lockstep.torch")

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])

SQUARE = {"grid": 1, "block": 128, "outputs": [((128, 128), torch.float32)]}

TWICE_AS_LONG = """func.func @f(%x: tensor<?x?xbf16>, %count: memref<i64>, %step: i64)
    -> tensor<?x?xbf16> {
  %old = memref.load %count[] : memref<i64>
  %new = arith.addi %old, %step : i64
  memref.store %new, %count[] : memref<i64>
  %y = tensor.concat dim(0) %x, %x : (tensor<?x?xbf16>, tensor<?x?xbf16>) -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}"""


@pytest.fixture
def double(root):
    return lockstep.torch.kernel(root / "examples/double.mlir", **SQUARE)


@on_each_device
def test_a_hand_written_kernel(double, device):
    x = torch.randn(128, 128, device=device)
    assert torch.equal(double(x), 2 * x)
    assert torch.equal(double(x.T), 2 * x.T)
    assert torch.equal(torch.compile(double, fullgraph=True)(x), 2 * x)

    def between(x):
        return double((x + 1).relu()).neg() + 3

    torch.testing.assert_close(torch.compile(between, fullgraph=True)(x), 3 - 2 * (x + 1).relu())
    torch.library.opcheck(double.op, (x,))


@on_each_device
def test_dynamic_shapes_and_mutations(device):
    longer = lockstep.torch.kernel(TWICE_AS_LONG)
    compiled = torch.compile(lambda x, n: longer(x, n, 3) * 2, fullgraph=True, dynamic=True)
    count = torch.zeros((), dtype=torch.int64, device=device)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for rows in (5, 9, 33):
            x = torch.randn(rows, 7, device=device).bfloat16()
            assert torch.equal(compiled(x, count), torch.cat([x, x]) * 2)
    assert count == 9
    torch.library.opcheck(longer.op, (x, count, 3))


@needs_gpu
def test_streams_and_graphs(double):
    x, stream, graph = torch.randn(128, 128).cuda(), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        torch.cuda._sleep(10_000_000)
        y = double(x + 1)
    stream.synchronize()
    assert torch.equal(y, 2 * (x + 1))
    with torch.cuda.graph(graph):
        y = double(x)
    x.fill_(4)
    graph.replay()
    assert torch.equal(y, torch.full_like(x, 8))


def test_verify_holds_the_real_call_against_ref():
    answers = iter([1.0, 2.0])
    flaky = lockstep.torch.kernel(
        """func.func private @ask() -> f32
        func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
          %answer = call @ask() : () -> f32
          %y = tensor.splat %answer : tensor<2xf32>
          return %y : tensor<2xf32>
        }""",
        callbacks={"ask": lambda: next(answers)},
        verify=True,
    )
    with pytest.raises(lockstep.Disagreement, match="2 of 2 elements differ"):
        flaky(torch.ones(2))


def test_a_plain_kernel_gives_tensors_for_tensors(root):
    add = lockstep.compile(root / "examples/add.mlir", "ref")
    z = torch.randn(3, 4, dtype=torch.complex64)
    for a in (torch.nn.Parameter(torch.randn(3, 4)), z.conj().imag, torch.empty(0, 4)):
        assert torch.equal(add(a, a), a + (a + 2))
    same = "func.func @f(%x: tensor<?x?x{0}>) -> tensor<?x?x{0}> {{ return %x : tensor<?x?x{0}> }}"
    assert torch.equal(lockstep.compile(same.format("complex<f32>"), "ref")(z.conj()), z.conj())
    small = torch.ones(1, 1).to(torch.float8_e5m2)
    assert lockstep.compile(same.format("f8E5M2"), "ref")(small).dtype == small.dtype


def test_deleting_in_any_order_is_clean(root):
    script = f"""
import gc, torch, lockstep, lockstep.torch
x = torch.ones(128, 128)
def make():
    f = lockstep.torch.kernel("{root}/examples/double.mlir", **{SQUARE})
    g = lockstep.compile("{root}/examples/add.mlir", "ref")
    return [f, g], [f(x), g(x, x)]
kernels, results = make(); del kernels; gc.collect(); print(results[0].sum() + results[1].sum())
kernels, results = make(); del results; gc.collect(); print(kernels[0](x).sum())
kernels, results = make()
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    assert process.stdout.split() == ["tensor(98304.)", "tensor(32768.)"]


def test_a_wrong_rank_is_named(root):
    with pytest.raises(lockstep.ArgumentError, match="rank 1"):
        lockstep.torch.kernel(root / "examples/softmax.mlir")(torch.ones(3))


def test_a_model_with_a_kernel_can_be_saved(root, tmp_path):
    model = torch.nn.Module()
    model.softmax = lockstep.torch.kernel(root / "examples/softmax.mlir")
    torch.save(model, tmp_path / "model.pt")
    loaded = torch.load(tmp_path / "model.pt", weights_only=False)
    assert loaded.softmax(torch.zeros(1, 2)).tolist() == [[0.5, 0.5]]
