"""`pytest --lockstep` runs tests that were written for a GPU under lockstep.triton.simulate()."""

import contextlib
from typing import Any

import pytest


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
        early_config.pluginmanager.register(_Counter(undo.enter_context(simulate())))
        early_config.add_cleanup(undo.close)


class _Counter:
    """A test that launches nothing may have taken a path for the CPU, so the summary counts them.

    The counts travel in the tests' reports, which is all that pytest-xdist passes on.
    """

    def __init__(self, simulation: Any) -> None:
        self.simulation = simulation
        self.launches: list[int] = []  # of each test

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        if call.when == "call":
            item.user_properties.append(("lockstep_launches", len(self.simulation.launches)))
            self.simulation.launches.clear()

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call":
            self.launches.append(dict(report.user_properties).get("lockstep_launches", 0))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_line(
            f"lockstep: {sum(self.launches)} launches on the GPU model; "
            f"{self.launches.count(0)} of {len(self.launches)} tests made none"
        )
