"""Compile MLIR kernels for the CPU and the GPU, call them, and cross-check them."""

import importlib
from types import ModuleType

try:
    from lockstep._native import version as __version__
except ImportError as missing:
    if not any(name in str(missing) for name in ("libMLIR", "libLLVM", "jansson", "minizip")):
        raise
    raise ImportError(
        f"This build of Lockstep needs libraries from the system ({missing}). On Debian: "
        "apt install libmlir-22 libjansson4 libminizip1. A wheel from scripts/wheel needs none."
    ) from missing

from lockstep import ptx
from lockstep.checks import Report, check
from lockstep.errors import (
    ArgumentError,
    CompileError,
    Disagreement,
    Error,
    KernelFault,
    Unavailable,
)
from lockstep.kernel import Kernel, Launch, Parameter, Site, compile
from lockstep.options import Options
from lockstep.profile import Profile

__all__ = [
    "ArgumentError",
    "CompileError",
    "Disagreement",
    "Error",
    "Kernel",
    "KernelFault",
    "Launch",
    "Options",
    "Parameter",
    "Profile",
    "Report",
    "Site",
    "Unavailable",
    "__version__",
    "check",
    "compile",
    "ptx",
]


def __getattr__(name: str) -> ModuleType:
    """These need Triton, JAX or cuTile, so they are imported at their first use."""
    if name in ("mosaic", "tile", "triton"):
        return importlib.import_module(f"lockstep.{name}")
    raise AttributeError(f"module 'lockstep' has no attribute {name!r}")
