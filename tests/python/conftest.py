import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
os.environ.setdefault("LOCKSTEP_CACHE_DIR", "")
# Probing for vector instructions, and their headers, would take Inductor over a minute.
os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "0")


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def build():
    return Path(os.environ.get("LOCKSTEP_BUILD", ROOT / "build"))
