"""Compile MLIR kernels for the CPU and the GPU, call them, and cross-check them."""

try:
    from lockstep._native import version as __version__
except ImportError as missing:
    if not any(name in str(missing) for name in ("libMLIR", "libLLVM", "libjansson")):
        raise
    raise ImportError(
        f"Lockstep needs the libraries of MLIR 22, and Jansson ({missing}). "
        "On Debian: apt install libmlir-22 libjansson4. Elsewhere: conda install -c conda-forge "
        "mlir=22 jansson, and install Lockstep from source in that environment."
    ) from missing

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
    "Report",
    "Site",
    "Unavailable",
    "__version__",
    "check",
    "compile",
]
