"""`profile` through each way in. tests/profile holds the counters themselves against arithmetic."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest

import lockstep

WARPS = 256 * 256 // 32  # of the transpose, each of which moves 4 sectors in and 4 out


@pytest.fixture
def profile(build, root):
    def run(*words, status=0, **environment):
        command = [build / "bin/lockstep", "profile", *map(str, words)]
        done = subprocess.run(
            command, cwd=root, env=os.environ | environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout) if "--json" in words else done.stdout + done.stderr

    return run


def test_conflicts_are_on_their_line_and_go_with_padding(profile, root, tmp_path):
    (launch,) = profile("examples/transpose.mlir", "--json")["launches"]
    assert launch["counts"]["global_load_sectors"] == 4 * WARPS
    assert launch["counts"]["distinct_store_sectors"] == 4 * WARPS
    assert launch["counts"]["barriers"] == WARPS
    (line,) = [line for line in launch["lines"] if "shared_load_conflicts" in line["counts"]]
    assert line["source"].startswith("%out = memref.load %tile")
    assert line["counts"]["shared_load_conflicts"] == 31 * WARPS
    assert f"{31 * WARPS} bank conflicts" in profile("examples/transpose.mlir")

    padded = tmp_path / "padded.mlir"
    padded.write_text((root / "examples/transpose.mlir").read_text().replace("32x32x", "32x33x"))
    assert profile(padded, "--json")["counts"]["shared_load_conflicts"] == 0


def test_a_generated_kernel_counts_the_same_on_any_number_of_threads(profile):
    words = "examples/softmax.mlir", "--shape", "64x1024", "--json"
    counted = profile(*words, LOCKSTEP_THREADS="1")
    assert counted["counts"]["distinct_load_sectors"] == 64 * 1024 * 4 // 32
    assert counted == profile(*words, LOCKSTEP_THREADS="4")


def test_a_file_of_ptx(profile):
    spec = "--against", "examples/scale.mlir", "--shape", "1000", "--grid", "8", "--params"
    counts = profile("examples/scale.ptx", *spec, "arg0,arg1,out0,1000", "--json")["counts"]
    assert (counts["global_load_sectors"], counts["divergent_branches"]) == (125, 1)
    assert "out-of-bounds" in profile("examples/scale.ptx", *spec, "arg0,arg1,out0,1024", status=1)


SQUARE = """func.func @f(%x: tensor<?xf32>, %a: f32) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %y = tensor.splat %a[%n, %n] : tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}"""


def test_a_destination_is_as_large_as_the_specs_result(profile, build, root, tmp_path):
    kernel, spec = tmp_path / "fill.ptx", tmp_path / "square.mlir"
    scale = (root / "examples/scale.ptx").read_text()
    kernel.write_text(scale.replace("ld.global.f32 %value, [%from]", "mov.f32 %value, 1.0"))
    spec.write_text(SQUARE)
    words = kernel, "--against", spec, "--shape", "N", "--assume", "N == 150", "--grid", "200"
    sound = *words, "--params", "arg0,arg1,out0,N*N"
    assert profile(*sound, "--json")["shapes"] == [[150], [], [150, 150]]
    assert "out-of-bounds" in profile(*words, "--params", "arg0,arg1,out0,N*N+1", status=1)
    bench = subprocess.run([build / "bin/lockstep", "bench", *sound], capture_output=True)
    assert b"check: agree" in bench.stdout


@pytest.mark.skipif(not shutil.which("ptxas"), reason="there is no ptxas")
def test_ptxas_gets_text_that_it_takes(profile, root, tmp_path):
    source = tmp_path / "größe.cu"
    source.write_text("y[i] = a * x[i];\n")
    text = (root / "examples/scale.ptx").read_text().replace("  st.", "  .loc 1 1 1\n  st.")
    path = tmp_path / "scale.ptx"
    path.write_text(f'\ufeff// Größe\n{text}.file 1 "{source}"\n', newline="\r")
    spec = "--against", "examples/scale.mlir", "--shape", "5", "--params", "arg0,arg1,out0,5"
    (launch,) = profile(path, *spec, "--grid", "1", "--json")["launches"]
    assert launch["occupancy"]["registers"] > 0
    assert "y[i] = a * x[i];" in [line.get("source") for line in launch["lines"]]


def test_registers_come_from_ptxas_or_are_left_out(profile):
    def occupancy(**environment):
        counted = profile("examples/transpose.mlir", "--json", **environment)
        return counted["launches"][0]["occupancy"]

    assert occupancy(LOCKSTEP_PTXAS="")["registers"] is None
    if not shutil.which("ptxas"):
        pytest.skip("there is no ptxas")
    assembled = occupancy()
    assert 0 < assembled["registers"] <= 32
    assert (assembled["spill_bytes"], assembled["blocks"]) == (0, 2)


def test_a_launch_from_python(root):
    kernel, profiles = lockstep.ptx.Kernel((root / "examples/scale.ptx").read_text()), []
    x, y = np.ones(256, np.float32), np.zeros(256, np.float32)
    kernel.launch(x, 2.0, y, 256, grid=2, block=128, profile=profiles.append)
    assert profiles[0].counts["global_load_requests"] == 8
    assert "global loads" in str(profiles[0])


def test_a_triton_op():
    torch, ops = pytest.importorskip("torch"), pytest.importorskip("triton_ops")
    with lockstep.triton.simulate(profile=True) as simulation:
        ops.add(torch.randn(1024), torch.randn(1024))
    (counted,) = simulation.profiles
    assert (counted.sectors, counted.bank_conflicts) == (3 * 128, 0)
    assert counted.occupancy["spill_bytes"] == 0  # from Triton's ptxas
    stores = [line for line in counted.lines if "global_store_sectors" in line["counts"]]
    assert [line["source"] for line in stores] == ["tl.store(out + at, a + b, inside)"]
