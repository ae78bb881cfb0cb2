import runpy

import numpy as np
import pytest

import lockstep

jax = pytest.importorskip("jax")

SPEC = """
func.func @spec(%a: tensor<64x320xf16>, %b: tensor<320x128xf16>) -> tensor<64x128xf16> {
  %zeros = arith.constant dense<0.0> : tensor<64x128xf32>
  %sums = linalg.matmul ins(%a, %b : tensor<64x320xf16>, tensor<320x128xf16>)
                        outs(%zeros : tensor<64x128xf32>) -> tensor<64x128xf32>
  %out = arith.truncf %sums : tensor<64x128xf32> to tensor<64x128xf16>
  return %out : tensor<64x128xf16>
}"""
A, B = (
    np.random.default_rng(0).integers(-2, 3, shape).astype(np.float16)
    for shape in ((64, 320), (320, 128))
)


@pytest.fixture
def example(root, tmp_path):
    def with_change(right="", wrong=""):
        text = (root / "examples/mosaic_matmul.py").read_text()
        assert right in text
        (tmp_path / "kernel.py").write_text(text.replace(right, wrong))
        return runpy.run_path(str(tmp_path / "kernel.py"))["matmul"]

    return with_change


def test_a_function_runs_with_the_ops_around_its_kernel(example):
    matmul = example()
    result = lockstep.mosaic.simulated(lambda a, b: matmul(a, b.T)[1:] + 1)(A, B.T)
    np.testing.assert_array_equal(result, (A @ B)[1:] + 1)


def test_a_kernel_may_ask_for_the_multiprocessors():
    from jax.experimental.pallas.ops.gpu import hopper_matmul_mgpu as hopper

    config = hopper.TuningConfig(tile_m=64, tile_n=64, tile_k=64, max_concurrent_steps=2)
    matmul = lockstep.mosaic.simulated(lambda a, b: hopper.matmul(a, b, None, config))
    np.testing.assert_array_equal(matmul(A, B), A @ B)
    assert not hasattr(jax.devices()[0], "core_count")


def test_a_module_is_held_to_its_spec(example):
    (module,) = lockstep.mosaic.modules(example(), A, B)
    assert lockstep.check(module, against=SPEC, trials=3)
    (module,) = lockstep.mosaic.modules(example("k // TILE_K", "k // TILE_K - 1"), A, B)
    assert lockstep.check(module, against=SPEC, trials=3).verdict == "disagree"


@pytest.mark.parametrize(
    "change", [("delay_release=1", "delay_release=0"), ("plgpu.commit_smem()", "pass")]
)
def test_a_race_names_the_line_of_python(example, change):
    with pytest.raises(lockstep.KernelFault, match=r"kernel\.py:\d+") as raised:
        lockstep.mosaic.simulated(example(*change))(A, B)
    assert raised.value.kind == "race"
