"""Runs cuTile kernels with no GPU, on NumPy arrays or on PyTorch tensors on the CPU."""

from lockstep.tile.launching import Simulation, export, launch, simulate

__all__ = ["Simulation", "export", "launch", "simulate"]
