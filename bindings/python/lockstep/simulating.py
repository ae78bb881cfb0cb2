"""One simulation for Triton's launches and cuTile's, whichever of the two are installed."""

import contextlib
import importlib.util
from collections.abc import Iterator
from typing import Any


def is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


@contextlib.contextmanager
def simulate_both(*, uses_tile: bool, inductor: bool = False) -> Iterator[Any]:
    """Yields a Simulation. Without `uses_tile`, Triton and PyTorch must be installed."""
    if uses_tile:
        from lockstep.tile import launching as tile
    if uses_tile and not (is_installed("triton") and is_installed("torch")):
        with tile.simulate() as of_tile:
            yield of_tile
        return
    from lockstep.triton import simulate

    with (
        simulate(inductor=inductor) as simulation,
        tile.redirected(simulation) if uses_tile else contextlib.nullcontext(),
    ):
        yield simulation
