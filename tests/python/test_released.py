"""What was built or written for release 0.1 still works. tests/released/0.1 holds that release's
headers, reproducers that it wrote, and what its command said. Nothing there is ever changed."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RELEASED = ROOT / "tests/released/0.1"
RECORD = json.loads((RELEASED / "command.json").read_text())


def run(words, **keywords):
    return subprocess.run(words, capture_output=True, text=True, **keywords)


def read_declarations(folder):
    """Each struct's or enum's members in order, and each function's prototype."""
    text = "".join(path.read_text() for path in sorted(folder.glob("*.h")))
    text = " ".join(re.sub(r"/\*.*?\*/", " ", text, flags=re.DOTALL).split())
    members = {
        name or tag: re.findall(r"\w+|[^\w\s,;]", body)
        for tag, body, name in re.findall(r"(?:struct|enum) (\w*) ?\{([^{}]*)\} ?(\w*);", text)
    }
    functions = re.findall(r"LOCKSTEP_API ((?:\w+[ *]+)+lockstep_\w+\([^;]*\));", text)
    return members, {function.replace(" ", "") for function in functions}


def test_the_headers_have_only_grown():
    old_members, old_functions = read_declarations(RELEASED / "include/lockstep")
    members, functions = read_declarations(ROOT / "core/include/lockstep")
    assert len(old_members) > 20 and len(old_functions) > 50
    assert old_functions - functions == set()
    assert [name for name, old in old_members.items() if members[name][: len(old)] != old] == []


def test_programs_and_plugins_still_run(build, tmp_path):
    def compile_example(source, output, *flags):
        llvm = re.findall(r"LOCKSTEP_LLVM_DIR:PATH=(.*)", (build / "CMakeCache.txt").read_text())[0]
        folders = [f"-I{RELEASED}/include", f"-I{llvm}/include", f"-L{llvm}/lib", f"-L{build}/lib"]
        words = ["cc", ROOT / "examples" / source, *folders, *flags, f"-Wl,-rpath,{build}/lib"]
        subprocess.run([*words, "-llockstep", "-o", tmp_path / output], check=True)
        return tmp_path / output

    assert run([compile_example("call.c", "call"), "sim"]).stdout == "1 4 9\n"
    assert run([compile_example("callback.c", "callback"), "ref"]).returncode == 0
    checked = run([compile_example("check.c", "check"), ROOT / "examples/add.mlir"])
    assert checked.stdout.startswith("agree")

    as_plugin = ["-shared", "-fPIC", "-lMLIRCAPIIR", "-lMLIR", "-lLLVM", "-l:libstdc++.so.6"]
    compile_example("backend/plain.c", "plain.so", *as_plugin)
    toy = compile_example("toy/lower_toy.c", "toy.library", *as_plugin)
    flags = (
        "kernel.mlir --against spec.mlir --irdl dialect.mlir --pipeline lower-toy --backend plain"
    )
    checked = run(
        [
            build / "bin/lockstep",
            "check",
            *flags.split(),
            f"--load-passes={toy}:register_toy_passes",
        ],
        cwd=ROOT / "examples/toy",
        env=os.environ | {"LOCKSTEP_PLUGIN_PATH": str(tmp_path)},
    )
    assert checked.stdout.startswith("agree") and "on plain" in checked.stdout, checked.stderr


@pytest.mark.parametrize(
    ("folder", "verdict"), [("against", "disagree"), ("passes", "disagree"), ("fault", "fault")]
)
def test_a_reproducer_still_fails(build, folder, verdict):
    path = f"{build}/bin:{os.environ['PATH']}"
    again = run(["sh", RELEASED / folder / "repro.sh"], env=os.environ | {"PATH": path})
    assert again.returncode == 1 and again.stdout.startswith(verdict), again.stderr


@pytest.mark.parametrize("verb", RECORD["flags"])
def test_each_flag_is_still_taken(build, verb):
    flags = re.findall(r"^  (--\S+)", run([build / "bin/lockstep", verb, "--help"]).stdout, re.M)
    assert set(RECORD["flags"][verb].split()) <= set(flags)


def list_keys(value, prefix=""):
    if isinstance(value, list):
        return {key for item in value for key in list_keys(item, prefix)}
    items = value.items() if isinstance(value, dict) else ()
    return {
        key for name, item in items for key in {prefix + name, *list_keys(item, f"{prefix}{name}.")}
    }


@pytest.mark.parametrize("words", RECORD["runs"])
def test_the_status_and_the_json_keys_stay(build, tmp_path, words):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "released").symlink_to(RELEASED)
    done = run([build / "bin/lockstep", *words.split(), "--json"], cwd=tmp_path)
    assert done.returncode == RECORD["runs"][words]["status"]
    assert set(RECORD["runs"][words]["keys"].split()) - list_keys(json.loads(done.stdout)) == set()
