"""The scripts around the GPU, at their smallest: on the double of the driver, and on the model."""

import json
import subprocess
import sys


def run(*words):
    return subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)


def rehearse(root, build, out, *words):
    done = run(root / "bench/gpu_report.py", build, "--rehearse", "--out", out, *words)
    return done, json.loads((out / "gpu-report.json").read_text())


def test_a_rehearsal_compares_bits_and_says_that_it_had_no_gpu(root, build, tmp_path):
    done, report = rehearse(root, build, tmp_path, "--only", "gpu-transpose")
    assert done.returncode == 0, done.stdout + done.stderr
    assert [row["result"] for row in report["bits"]] == ["same bits"]
    assert "NO GPU WAS USED" in (tmp_path / "gpu-report.md").read_text()


def test_a_report_is_written_when_time_runs_out(root, build, tmp_path):
    done, report = rehearse(root, build, tmp_path, "--seconds", "0")
    assert done.returncode == 1
    assert {row["result"] for row in report["bits"]} == {"unfinished"}


def test_a_sample_of_planted_faults_is_caught(root, build):
    done = run(
        root / "bench/planted_ptx.py", "--build", build, "--count", "8", "--only", "long_product"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    caught = [int(line.split()[0]) for line in done.stdout.splitlines() if "caught: " in line]
    assert sum(caught) >= 5
