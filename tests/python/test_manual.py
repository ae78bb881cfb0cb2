"""Runs what the manual shows, in a folder that has examples/, tests/ and build/.

A block without a language that has a `lockstep` command is a shell script. Each command must exit
with 0, or as its comment says: `# exits with 1`. If the block shows output, its commands follow a
`$`, and may also exit with 1. A page's Python blocks are one program. A `text` block is not run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
VERBS = ("check", "run", "plan", "profile", "bench", "bisect", "fuzz", "backends")


def blocks_of(page, language):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [text for kind, text in blocks if kind == language]


SCRIPTS = [
    pytest.param(block, id=f"{page.stem}-{index}")
    for page in PAGES
    for index, block in enumerate(blocks_of(page, ""))
    if re.search(r"^(\$ )?lockstep ", block, re.MULTILINE)
]


@pytest.fixture
def run_in_checkout(build, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "build").symlink_to(build)
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    llvm = re.findall(r"LOCKSTEP_LLVM_DIR:PATH=(.*)", (build / "CMakeCache.txt").read_text())[0]
    environment = os.environ | {"PATH": f"{build}/bin:{llvm}/bin:{os.environ['PATH']}"}

    def run(*words):
        done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]

    return run


def with_its_status_checked(command, shows_output):
    command, _, stated = command.partition("# exits with ")
    allowed = [stated[0]] if stated else ["0", "1"] if shows_output else ["0"]
    if re.search(r"--backend cuda|\.cu ", command):  # these need a GPU, or NVIDIA's compiler
        allowed.append("3")
    return f"{{ {command}\n}}; case $? in {'|'.join(allowed)}) ;; *) exit 1 ;; esac\n"


@pytest.mark.parametrize("block", SCRIPTS)
def test_a_command(run_in_checkout, block):
    lines = [line for line in block.replace("\\\n", " ").splitlines() if line.strip()]
    prompted = [line[2:] for line in lines if line.startswith("$ ")]
    script = "".join(with_its_status_checked(line, bool(prompted)) for line in prompted or lines)
    run_in_checkout("bash", "-o", "pipefail", "-c", script)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks_of(p, "python")], ids=lambda p: p.stem)
def test_the_python(run_in_checkout, tmp_path, page):
    program = "\n".join(blocks_of(page, "python"))
    for package in ("torch", "triton", "cuda.tile"):
        if re.search(rf"import .*\b{package}\b", program):
            pytest.importorskip(package)
    program += "".join(f"\n{name}()" for name in re.findall(r"^def (test_\w+)\(\)", program, re.M))
    (tmp_path / "page.py").write_text(program)
    run_in_checkout(sys.executable, "page.py")


def test_no_command_hides_in_a_block_that_is_not_run():
    with_a_file = re.compile(r"^(?:\$ )?lockstep \w+ +\S+\.[a-z]+\b.*", re.MULTILINE)
    assert with_a_file.findall("lockstep run add.mlir\nlockstep run FILE...") == [
        "lockstep run add.mlir"
    ]
    assert with_a_file.findall("".join(b for page in PAGES for b in blocks_of(page, "text"))) == []


def test_each_strategy_is_in_the_manual():
    source = "".join(path.read_text() for path in (ROOT / "plugins/cuda/codegen").rglob("*.c"))
    naming = "".join(re.findall(r"(?:kernel_begin\(|strategy\w* =)[^;]*", source))
    strategies = set(re.findall(r'"([a-z-]+)"', naming))
    assert "elementwise" in strategies
    manual = (ROOT / "docs/cuda.md").read_text()
    assert [name for name in strategies if f"`{name}`" not in manual] == []


def test_each_flag_is_in_the_manual(build):
    manual = "".join(page.read_text() for page in PAGES)
    for verb in VERBS:
        usage = subprocess.check_output([build / "bin/lockstep", verb, "--help"], text=True)
        flags = re.findall(r"^  (--\S+)", usage, re.MULTILINE)
        assert flags and [flag for flag in flags if not re.search(rf"{flag}\b", manual)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
        assert not anchor or anchor in slugs, f"{target}#{anchor}"
