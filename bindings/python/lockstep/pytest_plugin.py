"""`pytest --lockstep` runs tests that were written for a GPU under simulate()."""

import contextlib
import importlib
from typing import Any

import pytest

from lockstep import cuda_streams
from lockstep.simulating import is_installed, simulate_both


def pytest_addoption(parser: Any) -> None:
    parser.addoption(
        "--lockstep",
        action="store_true",
        help="run Triton's and cuTile's kernels with no GPU, with CPU tensors for CUDA's",
    )


def _can_import(module: str) -> bool:
    try:
        importlib.import_module(module)
    except ImportError:
        return False
    return True


def pytest_load_initial_conftests(early_config: Any) -> None:
    """A conftest.py may already ask whether there is a GPU."""
    if not early_config.known_args_namespace.lockstep:
        return
    uses_tile = _can_import("lockstep.tile")  # not with a cuda-tile that is too old
    has_torch = _can_import("torch")  # cuTile's simulation leaves it alone unless it is imported
    if not uses_tile and not (has_torch and is_installed("triton")):
        raise pytest.UsageError("--lockstep needs Triton and PyTorch, or cuda-tile")
    undo = contextlib.ExitStack()
    simulation = undo.enter_context(simulate_both(uses_tile=uses_tile))
    early_config.pluginmanager.register(_Counter(simulation))
    early_config.add_cleanup(undo.close)


class _Counter:
    """The summary says where a pass may mean less than it seems. A test that launches nothing may
    have taken a path for the CPU, and one that outlives a fault may have fallen back on one.

    The counts travel in the tests' reports, which is all that pytest-xdist passes on.
    """

    def __init__(self, simulation: Any) -> None:
        self.simulation = simulation
        self.switches = cuda_streams.Stream.switches  # when the last test ended
        self.launches: list[int] = []  # of each test
        self.doubts: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        if call.when != "call":
            return
        doubts = [
            f"It passed in spite of a fault: {str(fault).splitlines()[0]}"
            for fault in self.simulation.faults[:1]
        ]
        if self.switches != cuda_streams.Stream.switches:
            doubts.append(cuda_streams.UNWATCHED)
        item.user_properties.append(("lockstep_launches", len(self.simulation.launches)))
        item.user_properties += [("lockstep_doubt", doubt) for doubt in doubts]
        self.switches = cuda_streams.Stream.switches
        self.simulation.launches.clear()
        self.simulation.faults.clear()

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call":
            self.launches.append(dict(report.user_properties).get("lockstep_launches", 0))
            for name, doubt in report.user_properties:
                if name == "lockstep_doubt" and report.passed:
                    self.doubts.append(f"lockstep: {report.nodeid}: {doubt}")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for doubt in self.doubts:
            terminalreporter.write_line(doubt, yellow=True)
        terminalreporter.write_line(
            f"lockstep: {sum(self.launches)} launches on the GPU model; "
            f"{self.launches.count(0)} of {len(self.launches)} tests made none"
        )
