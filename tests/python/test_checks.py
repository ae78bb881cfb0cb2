"""lockstep.check, and files as NumPy saves them."""

import json
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import lockstep
from lockstep.testing import assert_agree


def test_the_report(root):
    report = assert_agree(
        root / "examples/softmax.mlir", backend="sim", shapes=[("M", 33)], assume="M < 9", trials=2
    )
    assert (report.verdict, report.reference, report.candidate) == ("agree", "ref", "sim")
    assert 0 < report.details["tightness"] < 1e-4


def test_a_failure_prints_the_report(root, tmp_path):
    pair = root / "tests/cases/pairs/differs-tail-element"
    with pytest.raises(AssertionError, match="only in the last element"):
        assert_agree(pair / "impl.mlir", against=pair / "spec.mlir", backend="ref", repro=tmp_path)
    assert np.load(tmp_path / "arg0.npy").shape == (10007,)


def test_given_inputs_are_used(root):
    report = lockstep.check(root / "examples/add.mlir", inputs=[None, np.ones((2, 5), np.float32)])
    assert report.details["elements"] == 10 * report.details["trials"]


@pytest.fixture
def run_identity(tmp_path):
    def run(element, *inputs, count=1):
        names = ", ".join(f"%x{i}" for i in range(count))
        types = ", ".join([f"tensor<?x?x{element}>"] * count)
        arguments = ", ".join(f"%x{i}: tensor<?x?x{element}>" for i in range(count))
        source = f"func.func @f({arguments}) -> ({types}) {{ return {names} : {types} }}"
        words = [word for name in inputs for word in ("--input", name)]
        command = [sys.executable, "-m", "lockstep", "run", "-", "--backend", "ref", "--json"]
        process = subprocess.run(
            command + words, input=source, cwd=tmp_path, capture_output=True, text=True
        )
        results = json.loads(process.stdout).get("results", [])
        return process, [result["values"] for result in results]

    return run


X = np.arange(6, dtype=np.float32).reshape(2, 3)
FLAT = X.ravel().tolist()


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("array", [X, np.asfortranarray(X), X.astype(">f4")])
def test_npy_in_each_version_and_order(run_identity, tmp_path, version, array):
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    assert run_identity("f32", "x.npy")[1] == [FLAT]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(run_identity, tmp_path, save):
    save(tmp_path / "both.npz", second=X, first=X + 1)
    more = (X + 1).ravel().tolist()
    assert run_identity("f32", "both.npz", count=2)[1] == [FLAT, more]
    assert run_identity("f32", "both.npz:first", "both.npz:second", count=2)[1] == [more, FLAT]
    assert "no array called third" in run_identity("f32", "both.npz:third")[0].stderr
    (tmp_path / "cut.npz").write_bytes((tmp_path / "both.npz").read_bytes()[:-30])
    assert "damaged or cut short" in run_identity("f32", "cut.npz")[0].stderr


def test_narrow_floats_as_ml_dtypes_saves_them(run_identity, tmp_path):
    np.save(tmp_path / "x.npy", X.astype(ml_dtypes.bfloat16))
    assert run_identity("bf16", "x.npy")[1] == [FLAT]
    for element, dtype in (
        ("f8E4M3FN", ml_dtypes.float8_e4m3fn),
        ("f8E5M2", ml_dtypes.float8_e5m2),
    ):
        np.save(tmp_path / "x.npy", X.astype(dtype))
        bits = X.astype(dtype).view(np.uint8).ravel().tolist()
        assert run_identity(element, "x.npy")[1] == [bits]


def test_numpys_defaults_are_converted(run_identity, tmp_path):
    np.save(tmp_path / "x.npy", X.astype(np.float64))
    process, results = run_identity("f16", "x.npy")
    assert results == [FLAT]
    assert process.stderr.count("\n") == 1 and "converted" in process.stderr
    np.save(tmp_path / "x.npy", np.array([[1, -1e9, np.inf]]))
    assert "1 of its numbers became infinite" in run_identity("f16", "x.npy")[0].stderr
    np.save(tmp_path / "x.npy", np.array([[1, 300]]))
    assert run_identity("i16", "x.npy")[1] == [[1, 300]]
    process, _ = run_identity("i8", "x.npy")
    assert process.returncode == 2 and "300, does not fit" in process.stderr


def test_a_pickle_is_refused(run_identity, tmp_path):
    np.save(tmp_path / "x.npy", np.array([[{}]]), allow_pickle=True)
    process, _ = run_identity("f32", "x.npy")
    assert process.returncode == 2 and "pickled" in process.stderr
