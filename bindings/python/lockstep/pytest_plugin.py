"""`pytest --lockstep` runs tests that were written for a GPU under lockstep.triton.simulate()."""

import contextlib
from typing import Any


def pytest_addoption(parser: Any) -> None:
    parser.addoption(
        "--lockstep",
        action="store_true",
        help="run Triton's kernels on Lockstep's GPU model, with CPU tensors for CUDA's",
    )


def pytest_load_initial_conftests(early_config: Any) -> None:
    """A conftest.py may already ask whether there is a GPU."""
    if early_config.known_args_namespace.lockstep:
        from lockstep.triton import simulate

        undo = contextlib.ExitStack()
        undo.enter_context(simulate())
        early_config.add_cleanup(undo.close)
