"""What a module is, and how it is to be compiled."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = Any
"""MLIR text, bytecode, a path, or a module or an operation from MLIR's own Python bindings."""
Sizes: TypeAlias = int | Sequence[int]


class Options(TypedDict, total=False):
    """Each means what the command's flag of that name does."""

    entry: str | None
    opt_level: int
    fuse_fma: bool
    allow_tf32: bool
    loop_split_threshold: int
    vscale: int
    schedule: str | None
    pipeline: str | None
    transform: Source
    dump_ir: PathLike | None
    verify: bool
    find_faults: bool
    grid: Sizes | str  # to check PTX, it may be expressions, such as "ceildiv(N,16),M"
    block: Sizes
    cluster: Sizes
    shared_bytes: int
    callbacks: Mapping[str, Callable[..., Any]]
    shared_libs: Sequence[PathLike]
    irdl: Sequence[PathLike]
    dialect_plugins: Sequence[PathLike]
    pass_plugins: Sequence[PathLike]
    dialects: Sequence[tuple[PathLike, str]]
    passes: Sequence[tuple[PathLike, str]]


def _names_a_file(text: str) -> bool:
    return "\n" not in text and (
        text.endswith((".mlir", ".mlirbc", ".ptx", ".cu")) or os.path.exists(text)
    )


def read_source(module: Source) -> tuple[bytes, bytes]:
    """Its bytes, and its name for messages."""
    if isinstance(module, os.PathLike) or (isinstance(module, str) and _names_a_file(module)):
        return Path(module).read_bytes(), os.fsencode(module)
    if isinstance(module, str):
        return module.encode(), b"<string>"
    if isinstance(module, bytes | bytearray):
        return bytes(module), b"<bytes>"
    # Those bindings carry an MLIR of their own, so the module can only cross as text.
    if hasattr(getattr(module, "operation", None), "get_asm"):
        return module.operation.get_asm(enable_debug_info=True).encode(), b"<module>"
    raise TypeError(
        f"a module is text, bytes, a path or an MLIR module, not {type(module).__name__}"
    )


def _triple(sizes: Sizes | str) -> tuple[int, ...]:
    if isinstance(sizes, str):
        raise ValueError(f"only the grid of a check of PTX may be an expression, such as {sizes!r}")
    given = (sizes,) if isinstance(sizes, int) else tuple(sizes)
    if not 1 <= len(given) <= 3 or min(given) < 1:
        raise ValueError(f"a grid, a block or a cluster has 1 to 3 sizes above 0, not {sizes}")
    return given + (1,) * (3 - len(given))


def native_settings(options: Options) -> dict[str, Any]:
    if unknown := sorted(options.keys() - Options.__optional_keys__):
        raise TypeError(f"there is no option {unknown[0]!r}")
    launches = "grid" in options or "block" in options
    transform, dump = options.get("transform"), options.get("dump_ir")
    return {
        "entry": options.get("entry"),
        "transform": None if transform is None else read_source(transform)[0],
        "pipeline": options.get("pipeline"),
        "schedule": options.get("schedule"),
        "dump_ir": None if dump is None else os.fsencode(dump),
        "opt_level": options.get("opt_level", 3),
        "loop_split_threshold": options.get("loop_split_threshold", 1),
        "fuse_fma": options.get("fuse_fma", False),
        "allow_tf32": options.get("allow_tf32", False),
        "verify": options.get("verify", False),
        "find_faults": options.get("find_faults", False),
        "grid": _triple(options.get("grid", 1)),
        "block": _triple(options.get("block", 1)) if launches else (0, 0, 0),
        "cluster": _triple(options.get("cluster", 1)),
        "shared_bytes": options.get("shared_bytes", 0),
        "vscale": options.get("vscale", 0),
    }


def extensions(options: Options) -> list[tuple[Any, ...]]:
    return [
        *(("dialect_plugin", os.fsencode(path)) for path in options.get("dialect_plugins", ())),
        *(("pass_plugin", os.fsencode(path)) for path in options.get("pass_plugins", ())),
        *(("dialect", os.fsencode(path), name) for path, name in options.get("dialects", ())),
        *(("passes", os.fsencode(path), name) for path, name in options.get("passes", ())),
        *(("irdl", os.fsencode(path)) for path in options.get("irdl", ())),
        *(("library", os.fsencode(path)) for path in options.get("shared_libs", ())),
    ]
