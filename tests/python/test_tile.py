"""CUDA Tile: its ops, its memory rules, and the ways in. None of this needs a GPU."""

import inspect
import json
import os
import re
import runpy
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lockstep

ct = pytest.importorskip("cuda.tile")

import tile_kernels  # noqa: E402
import tile_ops  # noqa: E402
from cuda.tile import _bytecode as bc  # noqa: E402
from tile_ops import integers, normal  # noqa: E402

from lockstep.tile import export, launch, launching, simulate  # noqa: E402

ACQUIRE, RELEASE, RELAXED = ct.MemoryOrder.ACQUIRE, ct.MemoryOrder.RELEASE, ct.MemoryOrder.RELAXED

# ---- Ops ----


@pytest.mark.parametrize("backend", ["ref", "sim"])
@pytest.mark.parametrize("case", tile_ops.CASES, ids=lambda case: case.__name__)
def test_ops(case, backend):
    case(backend)


def test_the_cases_hold_every_op_of_13_5(monkeypatch, capsys):
    encoders = {name for name in dir(bc) if re.fullmatch(r"encode_\w+Op", name)}
    unused = set(encoders)

    def noting(name, encoder):
        return lambda *words, **named: (unused.discard(name), encoder(*words, **named))[1]

    for name in encoders:
        monkeypatch.setattr(bc, name, noting(name, getattr(bc, name)))
    for case in tile_ops.CASES:
        case("interp")
    sections, later = {"Entry", "Global", "Module"}, {"Erf", "Erfc", "PreviewCall"}
    assert {name[len("encode_") : -len("Op")] for name in unused} == sections | later
    assert capsys.readouterr().out == "block 0 [0, 1, 2, 3]\n 1.50 and 10\n"


@pytest.mark.parametrize("version", ["13.1", "13.2", "13.3", "13.4"])
def test_earlier_versions(version, monkeypatch):
    monkeypatch.setattr(launching, "BYTECODE_VERSION", version)
    for name in ("floats", "signed_integers", "control_flow", "views", "atomics", "debugging"):
        getattr(tile_ops, name)("interp")


def test_what_it_does_not_take_is_refused_by_name():
    def shares_scratch(writer, code, x):
        types = writer.type_table
        pointer = types.tile(types.pointer(types.I32, bc.PtrAttr.Missing), ())
        bc.encode_AllocaOp(code, pointer, 4, 16, True)

    def adds_pointers(writer, code, x):
        number = writer.type_table.tile(writer.type_table.I32, ())
        bc.encode_AddIOp(code, number, x, x, bc.IntegerOverflow.NONE)

    bytecode = tile_ops.encode(shares_scratch)
    for wrong, words in [
        (bytecode, "alloca"),
        (tile_ops.encode(adds_pointers), "addi"),
        (bytecode[:9] + b"\x07" + bytecode[10:], r"13\.7"),
        (bytecode[:40], "byte"),
    ]:
        with pytest.raises(lockstep.Error, match=words):
            lockstep.compile(wrong, "ref")


# ---- Whole kernels ----


@pytest.fixture
def matmul(root):
    return runpy.run_path(str(root / "examples/cutile_matmul.py"))["matmul"]


@pytest.mark.parametrize(("dtype", "find_faults"), [("float16", True), ("float32", False)])
def test_matmul(matmul, dtype, find_faults):
    a, b, c = normal(70, 45, dtype=dtype), normal(150, 45, dtype=dtype).T, normal(70, 150)
    launch((3, 3), matmul, (a, b, c, 32, 64, 16), find_faults=find_faults)
    assert_allclose(c, a.astype("float64") @ b, atol=2e-5)


def test_attention():
    q, (k, v) = normal(4, 41, 16, dtype="float16"), normal(2, 2, 41, 16, dtype="float16", seed=1)
    scores = q.astype("float64") @ k.repeat(2, 0).transpose(0, 2, 1) / 4
    shares = np.tril(np.exp(scores))
    expected = shares / shares.sum(2, keepdims=True) @ v.repeat(2, 0)
    assert_allclose(tile_kernels.causal_attention(q, k, v), expected, atol=2e-3)


@pytest.mark.parametrize("backend", ["ref", "sim"])
def test_layer_norm_forward_and_backward(backend):
    (x, incoming), (gain, bias) = normal(2, 7, 50), normal(2, 50, seed=1)
    with simulate(backend):
        out, dx, dgain, dbias = tile_kernels.layer_norm(x, gain, bias, incoming)

    def forward(x):
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)

    wide = x.astype("float64")
    rises = [forward(wide + step) - forward(wide - step) for step in 1e-5 * np.eye(50)]
    assert_allclose(out, forward(wide) * gain + bias, atol=1e-5)
    assert_allclose(dx, (np.array(rises) * gain * incoming).sum(2).T / 2e-5, atol=1e-5)
    assert_allclose(dgain, (forward(wide) * incoming).sum(0), atol=1e-5)
    assert_allclose(dbias, incoming.sum(0), atol=1e-5)


def test_mixture_of_experts():
    x, experts, gates = normal(13, 20), normal(4, 20, 11, seed=1), normal(13, 2, seed=2)
    chosen = normal(13, 4, seed=3).argsort(1)[:, :2]
    hidden = np.einsum("tk,tckn->tcn", x, experts[chosen])
    expected = (hidden / (1 + np.exp(-hidden)) * gates[..., None]).sum(1)
    assert_allclose(tile_kernels.mixture_of_experts(x, experts, chosen, gates), expected, atol=1e-5)


def test_fft():
    x = normal(3, 256).view("complex64")
    assert_allclose(tile_kernels.fft(x), np.fft.fft(x), atol=5e-5)


# ---- Memory rules. A kernel marks the lines that a fault must name. ----


def assert_fault(kind, grid, kernel, *arguments, backend="ref"):
    with pytest.raises(lockstep.KernelFault) as raised:
        launch(grid, kernel, arguments, backend=backend)
    lines, first = inspect.getsourcelines(kernel._pyfunc)
    marked = {(__file__, first + i) for i, line in enumerate(lines) if line.endswith("# !\n")}
    assert raised.value.kind == kind
    assert {(each.file, each.line) for each in raised.value.faults[0].parties} == marked
    assert "# !" in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize("backend", ["interp", "ref", "sim"])
def test_an_access_outside_its_array_is_a_fault(backend):
    @ct.kernel
    def gathers(x, out):
        picked = ct.gather(x, ct.arange(8, dtype=ct.int32), check_bounds=False)  # !
        ct.store(out, 0, picked)

    launch(1, gathers, (normal(8), normal(8)), backend=backend)
    assert_fault("out-of-bounds", 1, gathers, normal(8)[:7], normal(8), backend=backend)


def test_a_tile_may_overhang_only_in_part_and_only_if_checked():
    @ct.kernel
    def fills(x, checks: ct.Constant[bool]):
        ct.store(x, (0, ct.bid(0)), ct.ones((2, 4), x.dtype), check_bounds=checks)  # !

    x = np.zeros((3, 6), "float32")
    launch(2, fills, (x, True))
    assert x.sum() == 12
    assert_fault("out-of-bounds", 3, fills, x, True)
    assert_fault("out-of-bounds", 2, fills, x, False)  # the overhang lies in the next row


@pytest.mark.parametrize("backend", ["ref", "sim"])
def test_blocks_that_conflict_race(backend):
    @ct.kernel
    def smooths(x):
        left = ct.load(x, ct.maximum(ct.bid(0) - 1, 0), 4)  # !
        ct.store(x, ct.bid(0), left + 1)  # !

    launch(1, smooths, (normal(8),), backend=backend)
    assert "block" in assert_fault("race", 2, smooths, normal(8), backend=backend)


def test_only_a_release_and_an_acquire_order_blocks():
    @ct.kernel
    def hands_over(x, flag, signal: ct.Constant, wait: ct.Constant, scope: ct.Constant):
        if ct.bid(0) == 0:
            ct.store(x, 0, ct.ones(4, x.dtype))  # !
            ct.atomic_xchg(flag, 0, 1, memory_order=signal, memory_scope=scope)
        else:
            while ct.atomic_add(flag, 0, 0, memory_order=wait) == 0:
                pass
            seen = ct.load(x, 0, 4)  # !
            ct.store(x, 1, seen + 1)

    x, device = np.zeros(8, "int32"), ct.MemoryScope.DEVICE
    launch(2, hands_over, (x, np.zeros(1, "int32"), RELEASE, ACQUIRE, device))
    assert_array_equal(x, [1, 1, 1, 1, 2, 2, 2, 2])
    for orders in (RELAXED, ACQUIRE), (RELEASE, RELAXED):
        assert_fault("race", 2, hands_over, x, np.zeros(1, "int32"), *orders, device)
    with pytest.raises(lockstep.KernelFault, match="scope is only its block"):
        launch(2, hands_over, (x, np.zeros(1, "int32"), RELEASE, ACQUIRE, ct.MemoryScope.BLOCK))


@pytest.mark.parametrize("backend", ["ref", "sim"])
def test_an_atomic_is_not_ordered_by_its_own_acquire(backend):
    @ct.kernel
    def zeroes_then_adds(total):
        if ct.bid(0) == 0:
            ct.store(total, 0, 0.0)  # !
        ct.atomic_add(total, 0, 1.0)  # !

    launch(1, zeroes_then_adds, (normal(1),), backend=backend)
    assert_fault("race", 3, zeroes_then_adds, normal(1), backend=backend)


def test_accesses_of_one_block_need_a_token_between_them():
    @ct.kernel
    def writes_then_reads(x, y, out):
        ct.store(x, 0, ct.ones(4, x.dtype))  # !
        seen = ct.load(y, 0, 4)  # !
        ct.store(out, 0, seen)

    x = normal(8)
    launch(1, writes_then_reads, (x[::2], x[1::2], normal(4)))
    assert "token" in assert_fault("race", 1, writes_then_reads, x[:4], x[2:6], normal(4))


def test_a_false_assumption_or_assertion_is_a_fault():
    @ct.kernel
    def assumes(x, n):
        start = ct.assume_divisible_by(n, 4)  # !
        ct.store(x, start, 1.0)

    @ct.kernel
    def asserts(x):
        ct.assert_(ct.load(x, 0, 4) < 3, "too large")  # !

    launch(1, assumes, (normal(8), 4))
    assert_fault("assert", 1, assumes, normal(8), 6)
    assert "too large" in assert_fault("assert", 1, asserts, np.arange(4))


# ---- Python ----


@ct.kernel
def double(x, out):
    ct.store(out, ct.bid(0), 2 * ct.load(x, ct.bid(0), 4))


def test_wrong_arguments_are_named():
    x, fixed = normal(8), np.broadcast_to(np.float32(0), 8)
    for grid, arguments, words in [
        (2, (x,), r"takes \(x, out\), and got 1 argument$"),
        (2, normal(2, 8), "in a tuple"),
        (2, (x[::-1], x), "x has a negative stride"),
        (2, (x, fixed), "out is read-only"),
        (2, (x.astype("complex64"), x), "complex64"),
        (2, (x, {}), "out is a dict"),
        ((2, 1.5), (x, x), "a grid has"),
    ]:
        with pytest.raises(lockstep.ArgumentError, match=words):
            launch(grid, double, arguments)


def test_code_for_a_gpu_runs_unedited_and_is_a_candidate():
    torch = pytest.importorskip("torch")

    @ct.kernel
    def sums_rows(x, out, padding: ct.Constant):
        ct.store(out, ct.bid(0), ct.sum(ct.load(x, (ct.bid(0), 0), (1, 16), padding_mode=padding)))

    def row_sums(x, padding=ct.PaddingMode.ZERO):
        assert x.is_cuda
        out = torch.empty(len(x), dtype=x.dtype, device=x.device)
        ct.launch(torch.cuda.current_stream(), (len(x),), sums_rows, (x, out, padding))
        return out

    with simulate():
        assert row_sums(torch.ones(2, 5, dtype=torch.bfloat16, device="cuda")).tolist() == [5, 5]
    settings = {"against": lambda x: x.sum(1), "like": [torch.empty(3, 11)], "bounds": "sampled"}
    report = lockstep.check(row_sums, **settings)
    assert report.verdict == "agree" and "sums_rows" in report.text
    unpadded = lockstep.check(lambda x: row_sums(x, ct.PaddingMode.UNDETERMINED), **settings)
    assert unpadded.verdict == "disagree"


def check_rows(kernel, spec, dtype, *constants):
    """The kernel has a block for each row, and gives a number for each."""
    torch = pytest.importorskip("torch")

    def candidate(x):
        out = x.new_zeros(len(x))
        launch(len(x), kernel, (x, out, *constants))
        return out

    like = [torch.arange(1, 34).view(3, 11).to(getattr(torch, dtype))]
    return lockstep.check(candidate, against=spec, like=like, bounds="sampled")


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("sign", [1, -1])
def test_padding_shows_where_zero_and_nan_would_not(dtype, sign):
    @ct.kernel
    def counts(x, out, sign: ct.Constant[int]):
        row = ct.load(x, (ct.bid(0), 0), (1, 16))
        ct.store(out, ct.bid(0), ct.sum((row > 5 if sign > 0 else row < -5).astype(out.dtype)))

    report = check_rows(counts, lambda x: (sign * x > 5).sum(1).to(x.dtype), dtype, sign)
    assert report.verdict == "disagree" and "padding mode" in report.text


def test_a_check_runs_blocks_backward_unless_they_wait():
    @ct.kernel
    def totals(x, out, tickets, by_ticket: ct.Constant[bool]):
        ct.store(out, ct.bid(0), ct.load(x, (ct.bid(0), 0), ()))
        ticket = ct.atomic_add(tickets, 0, 1) % 3
        if (ticket if by_ticket else ct.bid(0)) == 2:
            ct.store(out, 0, ct.load(out, 0, 4) + 1)

    @ct.kernel
    def takes_turns(x, out, turn):
        while ct.atomic_add(turn, 0, 0) % 3 != ct.bid(0):
            pass
        ct.store(out, ct.bid(0), ct.load(x, (ct.bid(0), 0), ()) + 1)
        ct.atomic_add(turn, 0, 1)

    def verdict(kernel, *constants):
        counter = np.zeros(1, "int32")
        return check_rows(kernel, lambda x: x[:, 0] + 1, "float32", counter, *constants).verdict

    assert verdict(totals, True) == verdict(takes_turns) == "agree"
    assert verdict(totals, False) == "fault"


def test_a_search_runs_each_configuration_once():
    x, out = normal(8), normal(8, seed=1)
    search = ct.tune.exhaustive_search  # as if it had been imported by name

    def best_grid(*grids):
        return search(grids, None, lambda n: (n,), double, lambda _: (x, out)).best.config

    with simulate() as simulation:
        assert best_grid(1, 2) == 1
        assert (simulation.launches, simulation.choices) == (["double"] * 2, 2)
        simulation.choice = 1
        assert best_grid(1, 2) == 2
        with pytest.raises(lockstep.KernelFault, match="configuration 3"):
            best_grid(2, 3)
    assert_array_equal(out, 2 * x)


# ---- The command ----

SPEC = """func.func @spec(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.addf %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}"""
INPUTS = "--grid 3 --input x.npy --input x.npy"


@pytest.fixture
def command(build, tmp_path):
    """Runs in a folder with the kernel `double`, its spec and an input."""
    x = integers(1, 99, 10, dtype="float32")
    (tmp_path / "double.tileirbc").write_bytes(export(double, (x, x.copy())))
    (tmp_path / "spec.mlir").write_text(SPEC)
    np.save(tmp_path / "x.npy", x)

    def run(verb, flags, status=0, **environment):
        words = [build / "bin/lockstep", verb, "double.tileirbc", *flags.split()]
        settings = {"cwd": tmp_path, "env": os.environ | environment, "text": True}
        done = subprocess.run(words, capture_output=True, check=False, **settings)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout if "--json" in flags else done.stdout + done.stderr

    return run


def test_the_command_takes_bytecode(command, tmp_path):
    command("run", f"{INPUTS} --out out")
    assert_array_equal(np.load(tmp_path / "out/arg1.npy"), 2 * np.load(tmp_path / "x.npy"))
    assert json.loads(command("check", f"{INPUTS} --backend sim --json"))["verdict"] == "agree"
    assert "interp confirms" in command("check", INPUTS)
    assert json.loads(command("bench", f"{INPUTS} --json"))["seconds"] > 0
    assert "scf.for" in command("plan", "--emit ir")
    assert "test_tile.py" in command("check", INPUTS.replace("3", "4") + " --backend ref", 1)


def test_the_command_takes_no_integers_for_floats(command, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(10, dtype="int32"))
    assert "cannot take argument 0" in command("run", INPUTS, 2)


def test_the_command_holds_a_kernel_against_a_spec(command, tmp_path):
    flags = "--against spec.mlir --backend ref --shape N --grid ceildiv(N,4)"
    command("check", flags)
    (tmp_path / "spec.mlir").write_text(SPEC.replace("addf", "mulf"))
    assert "disagree" in command("check", flags, 1)


# The test double of libcuda runs PTX, so that is what this stand-in for tileiras writes.
TILEIRAS = """#!/bin/sh
cmp "$1" double.tileirbc && echo "$4 $5" >>calls && cat >"$3" <<'END'
.version 8.0
.target sm_90
.address_size 64
.entry double(.param .u64 x, .param .u32 n, .param .u32 a,
              .param .u64 y, .param .u32 m, .param .u32 b) {
  .reg .u64 %from, %to; .reg .u32 %i, %end, %n; .reg .f32 %v; .reg .pred %done;
  ld.param.u32 %n, [m]; mov.u32 %i, %ctaid.x; mul.lo.u32 %i, %i, 4; add.u32 %end, %i, 4;
  min.u32 %end, %end, %n;
next:
  ld.param.u64 %from, [x]; mad.wide.u32 %from, %i, 4, %from;
  ld.param.u64 %to, [y]; mad.wide.u32 %to, %i, 4, %to;
  ld.global.f32 %v, [%from]; add.f32 %v, %v, %v; st.global.f32 [%to], %v;
  add.u32 %i, %i, 1; setp.ge.u32 %done, %i, %end; @!%done bra next;
  ret;
}
END
"""


def test_the_bytecode_is_handed_to_tileiras_and_its_cubin_to_the_driver(command, build, tmp_path):
    program = tmp_path / "tileiras"

    def check(script, status):
        program.write_text(script)
        program.chmod(0o755)
        places = {"LD_LIBRARY_PATH": build / "tests/cuda/double", "LOCKSTEP_TILEIRAS": program}
        return command("check", f"{INPUTS} --tileiras", status, **places)

    check(TILEIRAS, 0)
    assert set((tmp_path / "calls").read_text().splitlines()) == {"--gpu-name sm_90"}
    assert "disagree" in check(TILEIRAS.replace("add.f32", "mul.f32"), 1)
    assert "its own words" in check("#!/bin/sh\necho its own words >&2; exit 1", 2)
