"""Holds the source to the layers of docs/architecture.md."""

import graphlib
import json
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DIVIDED = ("backends", "core", "frontends", "harness", "plugins", "toolkit")
UNDIVIDED = ("bench", "bindings", "examples", "library", "model")

# What each may include, beside itself and the public headers.
MAY_INCLUDE = {
    "toolkit": (),
    "core": ("toolkit", "model", "frontends"),
    "model": ("toolkit",),
    "frontends": ("toolkit", "model"),
    "backends": ("toolkit", "core", "model", "frontends"),
    "plugins": ("toolkit",),
    "harness": ("toolkit/support",),
    "bench": ("toolkit/support", "harness"),
    "bindings": ("toolkit/support", "harness"),
    "examples": (),
    "library": ("toolkit", "core", "backends", "harness"),
}


def part_of(path):
    folders = path.split("/")[:-1]
    return "/".join(folders[: 2 if folders[0] in DIVIDED else 1])


def find_includes():
    """Each file with each header of ours that it includes."""
    files = [
        str(path.relative_to(ROOT))
        for folder in DIVIDED + UNDIVIDED
        for path in (ROOT / folder).rglob("*.[ch]")
    ]
    for file in files:
        for name in re.findall(r'^#include "(.+)"', (ROOT / file).read_text(), re.MULTILINE):
            beside = os.path.normpath(f"{os.path.dirname(file)}/{name}")
            found = (
                [beside] if beside in files else [f for f in files if f"/{f}".endswith(f"/{name}")]
            )
            assert found, f"{file} includes {name}, which is not in the source"
            yield file, max(found, key=lambda header: len(os.path.commonpath([header, file])))


def test_no_folders_include_each_other():
    needs = {}
    for file, header in find_includes():
        if part_of(file) != part_of(header):
            needs.setdefault(part_of(file), set()).add(part_of(header))
    assert "core/lower" in needs["core/jit"]
    graphlib.TopologicalSorter(needs).prepare()  # which raises, and names the circle


def test_the_manuals_table_has_every_folder_in_order():
    table = (ROOT / "docs/architecture.md").read_text().split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?`) \|", table, re.MULTILINE)
    order = [folder for cell in cells for folder in re.findall("`(.*?)`", cell)]
    assert [folder for folder in order if not (ROOT / folder).is_dir()] == []

    def row_of(file):
        rows = [row for row, folder in enumerate(order) if file.startswith(f"{folder}/")]
        assert rows, f"no row has {file}"
        return rows[0]

    for file, header in find_includes():
        is_loose = any(Path(path).parent.name == "backends" for path in (file, header))
        if not is_loose and not file.startswith(("bench/", "examples/")):
            assert row_of(header) <= row_of(file), f"{file} includes {header}"


def test_each_folder_keeps_to_its_layer():
    def is_allowed(file, header):
        top = file.split("/")[0]
        return header.startswith(tuple(f"{folder}/" for folder in (top, *MAY_INCLUDE[top])))

    assert [pair for pair in find_includes() if not is_allowed(*pair)] == []


def test_the_core_names_no_backend():
    names = re.compile(r'"(ref|sim|cuda|interp)"')
    assert [path for path in (ROOT / "core").rglob("*.c") if names.search(path.read_text())] == []


def declared_names(header):
    """Its macros, and each word at file scope or in an enum that is no parameter and no field."""
    text = re.sub(r'/\*.*?\*/|"[^"\n]*"', "", header, flags=re.DOTALL).replace("\\\n", "")
    yield from re.findall(r"^# *define (\w+)", text, re.MULTILINE)
    text = re.sub(r"^#.*|extern +\{", "", text, flags=re.MULTILINE)
    text = re.sub(r"\benum *(\w*) *\{([^}]*)\}", r"\1 \2", text)
    text = re.sub(r"(typedef [^;({]*)\(\*(\w+)\)", r"\1 \2", text)
    removed = True
    while removed:
        text, removed = re.subn(r"\{[^{}]*\}|\([^()]*\)", " ", text)
    yield from re.findall(r"\b[A-Za-z_]\w*", text)


def test_the_public_headers_declare_only_prefixed_names():
    """api_test.c holds the library's exported symbols to the same."""
    sample = "typedef enum { A } b_t; struct c { int field; }; typedef int (*d)(int parameter);"
    assert {"A", "b_t", "c", "d"} == set(declared_names(sample)) - {"typedef", "struct", "int"}
    ours = "lockstep_.*|LOCKSTEP_.*"
    of_c = "bool|char|const|double|enum|inline|int|static|struct|typedef|void|size_t|u?int[0-9]+_t"
    allowed = re.compile(f"{ours}|{of_c}|DL[A-Z].*|Mlir[A-Z].*")
    for header in (ROOT / "core/include/lockstep").glob("*.h"):
        assert [n for n in declared_names(header.read_text()) if not allowed.fullmatch(n)] == []


PREFIXES = {
    "toolkit/support": "file path string list utf8 f16 bf16 view alloc shape",
    "toolkit/ir": "ir build builder op ix",
    "toolkit/nest": "nest",
    "model": "model",
    "frontends/ptx": "ptx",
    "frontends/tile": "tile",
    "core/context": "context",
    "core/cache": "cache",
    "core/lower": "lower guard math build",
    "core/jit": "jit",
    "core/tracking": "tracked track",
    "core/api": "api",
    "core/survey": "survey",
    "core/derive": "derive",
    "core/formulas": "formula",
    "backends/interp": "interp step operand",
    "backends/modelled": "modelled step fiber",
    "backends/ref": "ref",
    "backends/sim": "sim",
    "backends": "builtin",
    "plugins/cuda": "codegen generate sequence gpu driver hopper wgmma ring ptx statement build",
    "harness/calls": "call",
    "harness/output": "output",
    "harness/profile": "profile",
    "harness/check": "check",
    "harness/command": "command worker fuzz",
    "library": "library",
    "bindings/python": "native program",
}


def types_of_headers():
    """Each name of a type, without its _t, with the headers that define it."""
    headers = {}
    for folder in DIVIDED + UNDIVIDED:
        for path in (ROOT / folder).rglob("*.h"):
            for name in re.findall(r"^(?:\} |typedef .* )(\w+)_t;", path.read_text(), re.MULTILINE):
                headers.setdefault(name, set()).add(path)
    return headers


def test_no_two_headers_give_a_type_the_same_name():
    types = types_of_headers()
    assert "builder" in types
    # The public headers' opaque types are declared again where they are defined.
    assert [n for n, paths in types.items() if len(paths) > 1 and "lockstep" not in n] == []


def test_each_external_name_begins_with_its_folder_its_file_or_a_type(build):
    types, strays, seen = types_of_headers(), [], 0
    for unit in json.loads((build / "compile_commands.json").read_text()):
        file = Path(os.path.relpath(unit["file"], ROOT))
        folders = [folder for folder in PREFIXES if file.is_relative_to(folder)]
        compiled = Path(unit["directory"], re.findall(r" -o (\S+)", unit["command"])[0])
        if not folders or not compiled.exists():
            continue
        allowed = [*PREFIXES[max(folders, key=len)].split(), file.stem, file.stem.removesuffix("s")]
        allowed += [*types, "lockstep", "main", "PyInit"]
        listing = subprocess.check_output(["nm", "--defined-only", "-gj", compiled], text=True)
        for name in listing.split():
            seen += 1
            if not f"{name}_".startswith(tuple(f"{prefix}_" for prefix in allowed)):
                strays.append(f"{file}: {name}")
    assert seen > 1000 and strays == []
