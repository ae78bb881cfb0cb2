import os
import shutil
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LOCKSTEP_BUILD", ROOT / "build"))
# Probing for vector instructions, and their headers, would take Inductor over a minute.
os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "0")


def pytest_configure(config):
    """No test reads or fills the user's caches. Workers and commands inherit these settings."""
    if hasattr(config, "workerinput"):
        return
    fresh = Path(tempfile.mkdtemp(prefix="lockstep-test-caches-"))
    config.add_cleanup(lambda: shutil.rmtree(fresh, ignore_errors=True))
    os.environ.update(
        LOCKSTEP_CACHE_DIR="",
        TRITON_CACHE_DIR=str(fresh / "triton"),
        # This one lasts as long as the build, since Inductor's C++ takes ten seconds to compile.
        TORCHINDUCTOR_CACHE_DIR=str(BUILD.resolve() / "inductor-cache"),
    )


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def build():
    return BUILD


@pytest.fixture(params=["sampled", "derived"])
def bounds(request):
    if request.param == "derived":
        pytest.importorskip("torch_mlir")
    return request.param
