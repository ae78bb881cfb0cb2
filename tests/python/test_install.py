"""Each way to install, outside the checkout, and then a check from another folder."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest


def shell(script, folder, **variables):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment |= {key: str(value) for key, value in variables.items()}
    process = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout[-3000:] + process.stderr[-3000:]
    return process.stdout


@pytest.fixture
def places(root, build, tmp_path):
    shutil.copy(root / "examples/add.mlir", tmp_path)
    return {"ROOT": root, "BUILD": build, "PYTHON": sys.executable}


def test_the_tree_can_be_moved_and_built_against(places, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(user C)\n"
        "find_package(lockstep 0.1 REQUIRED)\n"
        "add_executable(check $ENV{ROOT}/examples/check.c)\n"
        "target_link_libraries(check lockstep::lockstep)\n"
    )
    said = shell(
        """cmake --install "$BUILD" --prefix first --strip >/dev/null && mv first moved
        moved/bin/lockstep check add.mlir --trials 1
        readelf -d moved/lib/liblockstep.so
        cmake -S . -B user -DCMAKE_PREFIX_PATH="$PWD/moved" && cmake --build user
        user/check add.mlir
        cc "$ROOT/examples/call.c" $(PKG_CONFIG_PATH=moved/lib/pkgconfig pkg-config --cflags \
            --libs lockstep) -o call
        LD_LIBRARY_PATH=moved/lib ./call""",
        tmp_path,
        **places,
    )
    assert said.count("agree: @add") == 2
    assert "soname: [liblockstep.so.0]" in said and "1 4 9" in said


def test_the_debian_package(places, tmp_path):
    said = shell(
        """cpack --config "$BUILD/CPackConfig.cmake" -B . >/dev/null
        dpkg-deb --extract lockstep_*.deb unpacked
        dpkg-query -W $(dpkg-deb --field lockstep_*.deb Depends | tr -d ,)
        unpacked/usr/bin/lockstep check add.mlir --trials 1""",
        tmp_path,
        **places,
    )
    assert "agree: @add" in said


def test_the_readmes_c(root, places, tmp_path):
    readme = (root / "README.md").read_text()
    (tmp_path / "main.c").write_text(re.findall(r"```c\n(.*?)```", readme, re.DOTALL)[0])
    said = shell(
        """cc main.c -I "$BUILD/include" -L "$BUILD/lib" -llockstep -Wl,-rpath,"$BUILD/lib"
        ln -s "$ROOT/examples" . && ./a.out""",
        tmp_path,
        **places,
    )
    assert "agree: @softmax" in said


NEW_ENVIRONMENT = f""""$PYTHON" -m venv --without-pip env
    echo '{sysconfig.get_path("purelib")}' >$(echo env/lib/*/site-packages)/tools.pth
    pip() {{ env/bin/python -m pip -q "$@"; }}
    """
QUICK_BUILD = {
    "PIP_NO_BUILD_ISOLATION": 0,  # which pip reads as "do not isolate"
    "SKBUILD_CMAKE_BUILD_TYPE": "None",  # unoptimised, which builds in a third of the time
}


def test_pip_from_source(places, tmp_path):
    said = shell(
        NEW_ENVIRONMENT
        + """mkdir copy && git -C "$ROOT" ls-files -z -co --exclude-standard |
          tar -C "$ROOT" --null --ignore-failed-read -T - -c | tar -C copy -x
        (cd copy && git init -q && git add . &&
         git -c user.name=test -c user.email=test@example.org commit -qm copy)
        pip install "git+file://$PWD/copy"
        env/bin/lockstep check add.mlir --trials 1
        env/bin/python -c 'import lockstep; print(lockstep.check("add.mlir", trials=1))'
        ls env/lib/*/site-packages/lockstep/py.typed""",
        tmp_path,
        **QUICK_BUILD,
        **places,
    )
    assert said.count("agree: @add") == 2


def test_the_wheel_needs_only_what_every_system_has(places, tmp_path):
    (tmp_path / "use.py").write_text(
        "import sys, lockstep\n"
        "print(lockstep.check('add.mlir', trials=1, pass_plugins=[sys.argv[1]]))\n"
    )
    said = shell(
        NEW_ENVIRONMENT
        + """pip install --no-deps "$(SKBUILD_BUILD_DIR=$PWD/objects "$ROOT/scripts/wheel" dist)"
        ln -s env/bin/lockstep linked
        plugin=$BUILD/tests/demo/demo.so
        export LD_DEBUG=libs LD_DEBUG_OUTPUT=$PWD/command
        ./linked check add.mlir --trials 1 --load-pass-plugin "$plugin"
        env/bin/lockstep run "$ROOT/tests/programs/print_tensor.mlir"
        LD_DEBUG_OUTPUT=$PWD/python env/bin/python use.py "$plugin"
        """,
        tmp_path,
        **QUICK_BUILD,
        **places,
    )
    assert said.count("agree: @add") == 2 and "Unranked Memref" in said
    assert next(tmp_path.glob("dist/*-abi3-manylinux*.whl")).stat().st_size < 100e6

    def loaded_from_outside(program):
        log = "".join(path.read_text() for path in tmp_path.glob(f"{program}.*"))
        paths = re.findall(r"calling init: (\S+)", log)
        assert any("liblockstep_mlir" in path for path in paths)
        return {os.path.basename(path) for path in paths if not path.startswith(str(tmp_path))}

    everywhere = r"(ld-linux-x86-64|libc|libm|libz|libgcc_s|libstdc\+\+|demo)\.so"
    assert not [name for name in loaded_from_outside("command") if not re.match(everywhere, name)]
    assert not [name for name in loaded_from_outside("python") if re.search("MLIR|LLVM", name)]


def test_a_missing_mlir_says_how_to_get_it(root, build, tmp_path):
    configure = ["cmake", "-S", root, "-B", tmp_path / "build", "-DLOCKSTEP_LLVM_DIR=/nowhere"]
    assert "apt install libmlir-22-dev" in " ".join(
        subprocess.run(configure, capture_output=True, text=True).stderr.split()
    )
    (tmp_path / "libMLIR.so.22.1").write_text("as good as absent")
    hidden = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    for words in ([sys.executable, "-c", "import lockstep"], [build / "bin/lockstep", "backends"]):
        process = subprocess.run(words, env=hidden, capture_output=True, text=True)
        assert "apt install libmlir-22" in process.stderr
