"""The rows of docs/upstream.md. A failure here is good news: MLIR has fixed a fault, and its row
and its guard may go."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GUARDED, OF_NVPTX, UNGUARDED = (
    re.findall(r"^\| `([\w-]+)` \| `?(.*?)`? \| ([\w ]+) \|", section, re.MULTILINE)
    for section in (ROOT / "docs/upstream.md").read_text().split("\n## ")[1:]
)
SAID = {
    "wrong": "disagree: ",
    "poison": "which gives poison",
    "crash": "crashed",
    "invalid IR": "left invalid IR",
    "other sizes": "refuse sizes that it took",
    "a wrong size": "but needs",
    "refusal": "' failed: ",
    "overrun": "reads outside",
}


def check(build, name, *flags, backend="ref"):
    folder = ROOT / "tests/cases/semantics" / name
    words = [ROOT / "tests/cases/upstream" / f"{name}.mlir"]
    if folder.exists():
        inputs = [word for path in sorted(folder.glob("in*.npy")) for word in ("--input", path)]
        words = [folder / "kernel.mlir", *inputs]
    command = [build / "bin/lockstep", "check", *words, "--backend", backend, *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


# tests/interp/input_test.c has the parser's.
@pytest.mark.parametrize(
    ("name", "passes", "harm"),
    [pytest.param(*row, id=row[0]) for row in GUARDED + UNGUARDED if row[1] != "the parser"],
)
def test_mlir_still_gets_it_wrong(build, tmp_path, name, passes, harm):
    said = check(build, name, "--pipeline", passes, "--exact", "--dump-ir", tmp_path)
    assert "the reference's compilation is at fault" not in said
    if harm == "not lowered":
        assert "vector.contract" in (tmp_path / "1-source.mlir").read_text()
    else:
        assert SAID[harm] in said


# tests/cases_test.c has the values of the others.
@pytest.mark.parametrize(
    "name", [row[0] for row in GUARDED if (ROOT / f"tests/cases/upstream/{row[0]}.mlir").exists()]
)
def test_a_guard_gives_the_values_of_interp(build, name):
    assert "interp confirms the reference" in check(build, name, "--trials", "2")


@pytest.mark.parametrize(("name", "passes", "harm"), OF_NVPTX)
def test_only_the_stock_lowering_to_ptx_gets_it_wrong(build, name, passes, harm):
    assert SAID[harm] in check(build, name, "--trials", "2", "--pipeline", passes, backend="sim")
    assert check(build, name, "--trials", "2", backend="sim").startswith("agree: ")


def test_the_guards_and_the_page_name_the_same_faults():
    sources = [
        path for part in ("core", "toolkit", "plugins") for path in (ROOT / part).rglob("*.[ch]")
    ]
    comments = re.findall(r"/\*.*?\*/", "".join(map(Path.read_text, sources)), re.DOTALL)
    named = set(re.findall(r"\[([a-z][a-z0-9]+(?:-[a-z0-9]+)+|clampf)\]", "".join(comments)))
    assert named == {name for name, _, _ in GUARDED + OF_NVPTX}


def test_the_table_of_ops_is_up_to_date(build):
    made = subprocess.run([ROOT / "scripts/op-table", build], capture_output=True, text=True)
    assert made.stdout == (ROOT / "docs/ops.md").read_text(), made.stderr
