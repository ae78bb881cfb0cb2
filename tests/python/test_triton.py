"""Triton's kernels on the model, alone and as the candidates of a check."""

import contextlib
import functools
import gc
import runpy
import shutil
import subprocess
import sys
import weakref

import pytest

import lockstep

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")
ops = pytest.importorskip("triton_ops")
attention = torch.nn.functional.scaled_dot_product_attention


def test_a_fault_names_the_line_the_program_and_the_tensor():
    x = torch.randn(2000)
    with lockstep.triton.simulate():
        assert torch.equal(ops.add(x[:1000], x[1000:]), x[:1000] + x[1000:])
        with pytest.raises(lockstep.KernelFault) as raised:
            ops.add(x[1000:], x[:1000], "no load mask")
    for part in ("program id (3, 0, 0)", "[1000] of y", "| b = tl.load(y + at)"):
        assert part in str(raised.value)


def test_a_copied_kernel_is_reported_in_its_own_file(tmp_path):
    for name in "first.py", "second.py":
        copied = runpy.run_path(str(shutil.copy(ops.__file__, tmp_path / name)))
        with lockstep.triton.simulate(), pytest.raises(lockstep.KernelFault, match=f"{name}:"):
            copied["add"](torch.ones(1000), torch.ones(1000), "no load mask")


HELPER = """import triton, triton.language as tl

@triton.jit
def inner(x):
    return tl.sum(tl.load(x + tl.arange(0, 32)))

@triton.jit
def outer(x):
    return inner(x)
"""


CALLER = """import triton, triton.language as tl

@triton.jit
def call(x):
    return outer(x)

@triton.jit
def total(x, out):
    tl.store(out, call(x))
"""


def test_a_fault_in_a_helper_shows_every_call_also_after_a_move(tmp_path):
    (tmp_path / "kernel.py").write_text(CALLER)
    for helpers in tmp_path / "first.py", tmp_path / "second.py":
        helpers.write_text(HELPER)
        outer = runpy.run_path(str(helpers))["outer"]
        total = runpy.run_path(str(tmp_path / "kernel.py"), {"outer": outer})["total"]
        with lockstep.triton.simulate(), pytest.raises(lockstep.KernelFault) as raised:
            total[(1,)](torch.ones(31), torch.ones(1))
        text = str(raised.value)
        for place in "kernel.py:5:", f"in {helpers}:9:", f"in {helpers}:5:", "kernel.py:9:":
            assert place in text
        assert "5 | return tl.sum(tl.load(" in text and "standard.py" not in text


def test_a_launcher_may_divide_by_the_count_of_registers():
    with lockstep.triton.simulate():
        compiled = double_from[(1,)](torch.ones(64), 0, 64)
        assert compiled.n_regs == 255


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_kernel_may_die_after_the_simulation():
    kernel, x = triton.jit(double_from.fn), torch.ones(64)
    with lockstep.triton.simulate():
        compiled = weakref.ref(kernel[(1,)](x, 0, 64))
    kernel.device_caches.clear()
    gc.collect()
    assert compiled() is None


@triton.jit
def fill_tile(tile, step):
    tile.store([0, 0], tl.full((8, 16), 1, tl.int32) + step * tl.program_id(0))


def test_copies_of_the_same_bytes_to_one_place_are_no_race():
    """Triton's specialized warps do this where a tile is too small to be split."""
    out = torch.zeros(8, 16, dtype=torch.int32)
    with lockstep.triton.simulate() as simulation:
        tile = ops.TensorDescriptor.from_tensor(out, [8, 16])
        fill_tile[(2,)](tile, 0)
        assert out.eq(1).all() and "the same value" in simulation.notes[0]
        with pytest.raises(lockstep.KernelFault, match="race"):
            fill_tile[(2,)](tile, 5)


def test_descriptors_from_the_host_and_in_scratch_memory():
    like = torch.randn(100, 200).half(), torch.randn(200, 112).half()
    assert lockstep.check(ops.described_matmul, against=torch.mm, like=like)


@triton.jit
def gather_first(table, out):
    source = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(out + tl.program_id(0), tl.load(source))


def test_a_table_of_pointers():
    parts, out = [torch.full((4,), 5.0), torch.full((4,), 7.0)], torch.zeros(2)
    with lockstep.triton.simulate():
        gather_first[(2,)](torch.tensor([part.data_ptr() for part in parts]), out)
    assert out.tolist() == [5, 7]


@triton.jit
def double_from(x, shift, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(x + at, 2 * tl.load(x + (at + shift) % BLOCK))


def test_a_spare_load_is_forgiven_and_a_used_one_is_not():
    x = torch.arange(64.0)
    with lockstep.triton.simulate():
        double_from[(1,)](x, 0, 64)  # on 128 threads
        assert torch.equal(x, 2 * torch.arange(64.0))
        with pytest.raises(lockstep.KernelFault, match="race"):
            double_from[(1,)](x, 32, 64)
        with pytest.raises(lockstep.KernelFault, match="race"):
            double_from[(1,)](x, 1, 16)  # within a warp, where no thread order shows it


@pytest.mark.parametrize(
    ("blocks", "reset", "verdict", "part"),
    [
        ((64, 64), ["out"], "agree", "sum_kernel"),
        ((64, 64), None, "disagree", "result 0"),
        ((64, 32), ["out"], "disagree", "configuration 1"),
        ((64, 128), ["out"], "fault", "BLOCK: 128"),
    ],
)
def test_every_configuration_of_an_autotuner_counts(blocks, reset, verdict, part, bounds):
    configs = [triton.Config({"BLOCK": size}, num_warps=1 + i) for i, size in enumerate(blocks)]
    tuned = triton.autotune(configs, key=[], reset_to_zero=reset)(ops.sum_kernel)

    def total(x):
        out = torch.zeros(())
        tuned[(1,)](x, out)
        return out

    report = lockstep.check(total, against=torch.sum, like=(torch.randn(64),), bounds=bounds)
    assert report.verdict == verdict and part in report.text, report.text
    assert not tuned.cache


@pytest.mark.parametrize(
    ("bug", "verdict", "part"),
    [
        ("", "agree", "softmax_backward_kernel"),
        ("no maximum", "disagree", "large values"),
        ("sums in f16", "disagree", "result 0"),
        ("assumes dense rows", "disagree", "result 0"),
        ("assumes a dense gradient", "disagree", "strided gradient"),
        ("overwrites a saved tensor", "disagree", "overwrites result 0 in the backward pass"),
    ],
)
def test_softmax_forward_and_backward(bug, verdict, part, bounds):
    like = (torch.randn(4, 128)[:, :100].requires_grad_(),)
    op = functools.partial(ops.softmax, bug=bug)
    report = lockstep.check(op, against=lambda x: x.softmax(1), like=like, bounds=bounds)
    assert report.verdict == verdict and part in report.text, report.text
    assert report.details["bounds"] == bounds


def test_attention_in_bf16(bounds):
    like = [torch.randn(1, 100, 32).bfloat16() for _ in range(3)]
    assert lockstep.check(ops.attention, against=attention, like=like, bounds=bounds)


def test_the_kernels_of_torch_compile():
    def gated(x, w):
        return (x * w).softmax(1)

    like = torch.randn(8, 300).requires_grad_(), torch.randn(300)
    report = lockstep.check(torch.compile(gated), against=gated, like=like)
    assert report and report.details["kernels"], report.text


def test_a_missing_atomic_is_a_race():
    op = functools.partial(ops.column_sums, bug="no atomic")
    report = lockstep.check(op, against=lambda x: x.sum(0), like=(torch.randn(40, 30),))
    assert (report.verdict, report.details["kind"]) == ("fault", "race")


def test_a_fault_counts_although_the_candidate_catches_it():
    def with_a_fallback(x, y):
        with contextlib.suppress(Exception):
            return ops.add(x, y, "no load mask")
        return x + y

    like = torch.randn(1000), torch.randn(1000)
    report = lockstep.check(with_a_fallback, against=torch.add, like=like, bounds="sampled")
    assert report.verdict == "fault" and "add_kernel" in report.text


def test_faults_are_found_although_the_spec_is_random():
    def spec(x, y):
        return torch.nn.functional.dropout(x + y)

    op = functools.partial(ops.add, bug="no load mask")
    like = torch.randn(1000), torch.randn(1000)
    assert lockstep.check(op, against=spec, like=like, bounds="sampled").verdict == "fault"


@triton.jit
def first_column(x, out, stride, INDEX: tl.constexpr):
    row = tl.program_id(0).to(INDEX)
    tl.store(out + row, tl.load(x + row * stride))


@pytest.mark.parametrize(("index", "verdict"), [(tl.int64, "agree"), (tl.int32, "fault")])
def test_an_offset_that_wraps_in_32_bits(index, verdict):
    def op(x):
        out = x.new_empty(len(x))
        first_column[(len(x),)](x, out, x.stride(0), index)
        return out

    settings = {"like": (torch.randn(4, 16),), "bounds": "sampled", "huge_strides": True}
    report = lockstep.check(op, against=lambda x: x[:, 0], **settings)
    assert report.verdict == verdict, report.text


@triton.jit
def increment(x, out, WAITS: tl.constexpr):
    at = tl.arange(0, 128)
    if WAITS == "first":
        tl.extra.cuda.gdc_wait()
    tl.extra.cuda.gdc_launch_dependents()
    values = tl.load(x + at)
    if WAITS == "late":
        tl.extra.cuda.gdc_wait()
    tl.store(out + at, values + 1)


def test_a_dependent_launch_must_wait_before_it_reads():
    x, y, z = torch.zeros(3, 128)
    with lockstep.triton.simulate():
        increment[(1,)](x, y, "late", launch_pdl=True)
        increment[(1,)](y, z, "first", launch_pdl=True)
        increment[(1,)](x, y, "late", launch_pdl=True)  # the launch before did not write x
        assert z.eq(2).all()
        with pytest.raises(lockstep.KernelFault, match=r"griddepcontrol\.wait"):
            increment[(1,)](y, z, "late", launch_pdl=True)


GPU_TESTS = """
import contextlib, pytest, torch, triton_ops, cuda.tile as ct

@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("bug", ["", "no load mask"])
def test_add(bug):
    x, y = torch.randn(1000, device="cuda"), torch.randn(1000).cuda()
    torch.testing.assert_close(triton_ops.add(x, y, bug), x + y)

def test_fallback():
    with torch.cuda.Stream(), contextlib.suppress(Exception):
        triton_ops.add(torch.ones(1000), torch.ones(1000), "no load mask")

def test_tile():
    @ct.kernel
    def fill(x):
        ct.store(x, 0, ct.ones(4, ct.float32))

    x = torch.zeros(4, device="cuda")
    ct.launch(torch.cuda.current_stream(), (1,), fill, (x,))
    assert x.sum() == 4
"""


def test_pytest_runs_tests_that_want_a_gpu(tmp_path, root):
    pytest.importorskip("cuda.tile")
    (tmp_path / "test_gpu.py").write_text(GPU_TESTS)
    flags = ["-p", "lockstep.pytest_plugin", "--lockstep", "-o", f"pythonpath={root}/tests/python"]
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", *flags]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 3 passed" in output and "out-of-bounds in add_kernel" in output
    assert "4 launches on the GPU model; 0 of 4 tests made none" in output
    assert "test_fallback: It passed in spite of a fault: out-of-bounds" in output
    assert output.count("a missing wait") == 1
