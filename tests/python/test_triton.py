import contextlib
import copy
import dataclasses
import functools
import gc
import math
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
MASK = torch.arange(50) > 10
Pair = dataclasses.make_dataclass("Pair", ["a", "b"])


@pytest.fixture(params=["sampled", "derived"])
def bounds(request):
    if request.param == "derived":
        pytest.importorskip("torch_mlir")
    return request.param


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


def test_all_is_as_before_afterwards():
    def state():
        return torch.empty, torch.cuda.is_available(), torch.ones(1).is_cuda, triton.Config

    before = state()
    with lockstep.triton.simulate():
        assert torch.empty(3, device="cuda").isnan().all()
    assert state() == before


def test_the_usual_ways_to_ask_for_a_gpu():
    with lockstep.triton.simulate(), torch.random.fork_rng():
        generator = torch.Generator(device="cuda").manual_seed(1)
        assert isinstance(generator, torch.Generator) and torch.cuda.device_count() == 1
        with torch.device("cuda"):
            x = torch.randn(1000, generator=generator)
        y = x.pin_memory().to(torch.cuda.current_device())
        with torch.cuda.device_of(x):
            assert math.isnan(triton.testing.do_bench(lambda: y.copy_(ops.add(x, y))))
        torch.cuda.current_stream().synchronize()
    assert torch.equal(y, 2 * x)


def test_a_tensor_says_that_it_is_on_the_gpu(tmp_path):
    with lockstep.triton.simulate():
        device = triton.runtime.driver.active.get_active_torch_device()
        x = torch.ones(3, device=device, pin_memory=True)
        assert (x.device.type, x.device.index, f"{x.device}") == ("cuda", 0, "cuda:0")
        assert isinstance(x.device, torch.device) and copy.deepcopy(device) == x.device
        assert torch.device("cuda:0") == x.device != torch.device("cpu")
        assert x.to(device) is x and torch.nn.Linear(3, 2, device=device).to(device)(x).is_cuda
        assert torch.empty(1, device="meta").device.type == "meta"
        torch.save(x, tmp_path / "x")
        assert torch.equal(torch.load(tmp_path / "x", map_location=device), x)
        assert torch.testing.make_tensor(3, dtype=x.dtype, device=device).is_cuda
    assert x.device.type == "cpu"


def test_the_host_and_the_gpu_share_no_memory():
    with lockstep.triton.simulate():
        x, array = torch.ones(3, device="cuda"), torch.ones(3).numpy()
        copies = [
            *(x.cpu(), x.to("cpu"), x.to(device=torch.device("cpu"))),
            *(torch.as_tensor(array, device="cuda"), torch.asarray(array, device=x.device)),
            torch.from_numpy(array).to(x.device),
        ]
        x += 1
        array += 1
        assert [each.tolist() for each in copies] == [[1, 1, 1]] * 6
        assert torch.as_tensor(x, device=x.device) is x is x.to(torch.float32)


def test_the_gpus_seed_and_backends_of_attention():
    backends = torch.nn.attention
    with lockstep.triton.simulate():
        torch.cuda.manual_seed(1)
        state, first = torch.cuda.get_rng_state(), torch.randn(1, 1, 1, 8, device="cuda")
        for reset in (lambda: torch.cuda.manual_seed(1), lambda: torch.cuda.set_rng_state(state)):
            reset()
            assert torch.equal(torch.randn_like(first), first)
        with backends.sdpa_kernel(backends.SDPBackend.CUDNN_ATTENTION):
            assert torch.equal(attention(first, first, first), first)


def test_streams_run_in_order_and_nothing_is_measured():
    with lockstep.triton.simulate():
        x, side = torch.randn(1000, device="cuda"), torch.cuda.Stream()
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        side.wait_event(torch.cuda.current_stream().record_event(start))
        with torch.cuda.stream(side):
            assert torch.cuda.current_stream() == side != torch.cuda.default_stream()
            y = ops.add(x, x)
            x.record_stream(side)
        with pytest.raises(ValueError, match="recorded"):
            start.elapsed_time(end)
        end.record(side)
        torch.accelerator.synchronize()
        assert torch.cuda.current_stream() == torch.cuda.default_stream()
        assert end.query() and torch.equal(y, 2 * x) and y.get_device() == 0
        assert math.isnan(start.elapsed_time(end)) and math.isnan(torch.cuda.max_memory_allocated())
        with pytest.raises(lockstep.Unavailable, match="graph"):
            torch.cuda.CUDAGraph()


def test_a_report_says_that_streams_are_not_watched():
    def on_a_side_stream(x):
        with torch.cuda.Stream():
            return -x

    check = functools.partial(
        lockstep.check, against=torch.neg, like=[MASK * 1.0], bounds="sampled"
    )
    assert "missing wait" in check(on_a_side_stream).text
    assert "missing wait" not in check(torch.neg).text


def types_under_autocast():
    wide, narrow, double = (
        torch.ones(4, 4, device="cuda", dtype=dtype)
        for dtype in (torch.float32, torch.bfloat16, torch.float64)
    )
    functional = torch.nn.functional
    results = [
        *(wide @ narrow, double @ double, functional.linear(wide, wide), narrow + narrow),
        *(narrow.softmax(1), narrow.softmax(1, dtype=torch.half), narrow.sum(), narrow**2),
        *(functional.layer_norm(narrow, (4,)), torch.einsum("ij,jk", wide, wide)),
        *(torch.atan2(narrow, narrow), torch.atan2(narrow, wide), narrow.long().sum()),
        functional.cross_entropy(narrow, narrow),  # of which only the ops inside are cast
    ]
    return [result.dtype for result in results]


def test_autocast_gives_the_types_that_it_gives_on_a_gpu():
    with lockstep.triton.simulate():
        with torch.autocast("cuda", dtype=torch.bfloat16):
            got = types_under_autocast()
            with torch.autocast("cuda", enabled=False):
                assert torch.ones(2).half().sum().dtype == torch.half
        assert torch.ones(2).half().sum().dtype == torch.half
    bf16, f16, f32, f64 = torch.bfloat16, torch.float16, torch.float32, torch.float64
    assert got == [bf16, f64, bf16, bf16, f32, f16, f32, f32, f32, bf16, bf16, f32, torch.long, f32]


def test_autocast_casts_the_inputs_of_a_custom_function():
    class Widened(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
        def forward(ctx, x):
            return x @ x

    with lockstep.triton.simulate(), torch.autocast("cuda"):
        assert Widened.apply(torch.ones(2, 2).half()).dtype == torch.float32


def test_autocast_counts_on_both_sides_of_a_check(bounds):
    def under_autocast(function):
        def call(*tensors):
            with torch.autocast("cuda", dtype=torch.bfloat16):
                return function(*tensors).float()

        return call

    def in_bf16(q, k, v):
        return attention(q.bfloat16(), k.bfloat16(), v.bfloat16()).float()

    check = functools.partial(lockstep.check, like=list(torch.randn(3, 1, 8, 8)), bounds=bounds)
    assert check(under_autocast(attention), against=attention).verdict == "disagree"
    assert check(in_bf16, against=under_autocast(attention))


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


@pytest.mark.parametrize(("mask", "verdict"), [(-1e4, "disagree"), (-1e6, "agree")])
def test_a_finite_mask_must_lie_below_every_score(mask, verdict, bounds):
    def weights(q, keys, mask=-math.inf):
        return (keys @ q / 32**0.5).masked_fill(~MASK, mask).softmax(0)

    like, candidate = (torch.randn(32), torch.randn(50, 32)), functools.partial(weights, mask=mask)
    report = lockstep.check(candidate, against=weights, like=like, bounds=bounds)
    assert report.verdict == verdict, report.text


class Recomputing(torch.autograd.Function):
    """v's gradient as FlashAttention has it: in base 2, with weights from each row's log-sum."""

    @staticmethod
    def forward(ctx, q, k, v):
        ctx.scores = q.float() @ k.float().mT / 32**0.5
        return (ctx.scores.softmax(-1) @ v.float()).half()

    @staticmethod
    def backward(ctx, gradient):
        log_sum = ctx.scores.logsumexp(-1, keepdim=True) / math.log(2)
        weights = (ctx.scores.double() / math.log(2) - log_sum).exp2().float()
        return None, None, (weights.mT @ gradient.float()).half()


def test_attentions_backward_pass_may_recompute_its_weights():
    q, k, v = (torch.randn(1, 50, 32).half() for _ in range(3))
    like = q, k, v.requires_grad_()
    report = lockstep.check(Recomputing.apply, against=attention, like=like, bounds="sampled")
    assert report, report.text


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


@pytest.mark.parametrize(
    ("candidate", "spec", "verdict"),
    [
        (lambda x: x.mul_(2), lambda x: x * 2, "disagree"),
        (lambda x: x.mul_(2), lambda x: x.add_(x), "agree"),
        (lambda x: x * 2, lambda x: x.mul_(2), "disagree"),
        (lambda x: x.double(), torch.clone, "disagree"),
        (lambda x: (x, x), torch.clone, "disagree"),
        (lambda x: x.argmin(), torch.argmax, "disagree"),
        (torch.clone, lambda x: x + torch.rand(()), "inconclusive"),
        (torch.clone, lambda x: x * torch.nan, "inconclusive"),
        (torch.clone, lambda x: (x + 1e12) - 1e12, "inconclusive"),
        (lambda x: x + (x.device.type == "cuda"), torch.clone, "disagree"),
        (lambda x: x + (not x.is_cpu), torch.clone, "inconclusive"),
        (lambda x: (-x).masked_fill(MASK, -1e30), lambda x: x.masked_fill(MASK, -1e30), "disagree"),
        (lambda x: None, lambda x: None, "inconclusive"),
        (lambda x: {"a": x, "b": -x}, lambda x: {"b": -x, "a": x}, "agree"),
        (lambda x: {"a": x, "b": -x}, lambda x: {"b": x, "a": -x}, "disagree"),
        (lambda x: Pair(x, -x), lambda x: {"b": -x, "a": x}, "agree"),
        (lambda x: (None, x), lambda x: (x, None), "disagree"),
        (lambda x: (x, None), torch.clone, "agree"),
    ],
)
def test_verdicts_on_plain_functions(candidate, spec, verdict):
    report = lockstep.check(candidate, against=spec, like=(torch.randn(50),), bounds="sampled")
    assert report.verdict == verdict, report.text


@pytest.mark.parametrize(
    ("spec", "wrong"),
    [
        (lambda x: x.cumsum(0), lambda x: x.cumsum(0) - x),
        (lambda x: x.sort().values, lambda x: x.half().sort().values.float()),
        (lambda x: x.scatter_add(0, MASK.long(), x), lambda x: x.scatter(0, MASK.long(), x)),
        (lambda x: x.clamp(max=1000), torch.clone),  # which only a trial aimed at 1000 finds
    ],
)
def test_specs_that_export_to_loops_or_hold_constants(spec, wrong):
    pytest.importorskip("torch_mlir")
    check = functools.partial(
        lockstep.check, against=spec, like=(torch.randn(50),), bounds="derived"
    )
    assert (check(spec).verdict, check(wrong).verdict) == ("agree", "disagree")


@pytest.mark.parametrize(
    ("like", "complaint"),
    [
        ([Pair(torch.ones(3), 1)], "argument 0 is a Pair, whose floats"),
        ([1, [torch.ones(3).numpy()]], r"argument 1\[0\] is a ndarray, whose floats"),
        ([torch.ones(3, device="meta")], "meta device"),
        ({"x": torch.ones(3)}, "cannot be a dict"),
    ],
)
def test_arguments_that_cannot_be_drawn_are_refused(like, complaint):
    with pytest.raises(lockstep.ArgumentError, match=complaint):
        lockstep.check(torch.neg, against=torch.neg, like=like)


def test_a_fault_counts_although_the_candidate_catches_it():
    def with_a_fallback(x, y):
        with contextlib.suppress(Exception):
            return ops.add(x, y, "no load mask")
        return x + y

    like = torch.randn(1000), torch.randn(1000)
    report = lockstep.check(with_a_fallback, against=torch.add, like=like, bounds="sampled")
    assert report.verdict == "fault" and "add_kernel" in report.text


@pytest.mark.parametrize("mask", [-math.inf, -1e9, torch.finfo(torch.float32).min])
def test_the_mask_that_was_given_is_tried(mask):
    def clips(x):
        return x.clamp(min=-1e6)

    like = [torch.randn(50).masked_fill(MASK, mask)]
    check = functools.partial(lockstep.check, against=torch.clone, like=like, bounds="sampled")
    assert check(torch.clone) and "the values of `like`" in check(clips).text
    assert "were not tried" in check(clips, like=[like[0] * math.nan]).text


class Scaling(torch.nn.Module):
    def __init__(self, use=lambda weight: weight):
        super().__init__()
        self.weight, self.use = torch.nn.Parameter(torch.ones(50)), use

    def forward(self, x):
        return x * self.use(self.weight)


def with_twice_the_gradient(weight):
    return 2 * weight - weight.detach()


def test_the_parameters_of_two_modules_are_drawn_and_their_gradients_compared(bounds):
    like = [torch.randn(50).requires_grad_()]
    check = functools.partial(lockstep.check, against=Scaling(), like=like, bounds=bounds)
    assert check(Scaling())
    assert check(Scaling(torch.square), like=[like[0].detach()]).verdict == "disagree"
    assert "gradient of argument self.weight" in check(Scaling(with_twice_the_gradient)).text


def test_what_lies_outside_the_arguments_is_not_taken_to_agree():
    x, wrong = torch.randn(50), Scaling(with_twice_the_gradient)
    check = functools.partial(lockstep.check, bounds="sampled")
    assert check(wrong.forward, against=Scaling(), like=[x])
    report = check(wrong.forward, against=Scaling(), like=[x.clone().requires_grad_()])
    assert report.verdict == "inconclusive" and "shape [50] that is not in `like`" in report.text
    counting = Scaling(lambda weight: weight + 0 * counting.calls.add_(1))
    counting.register_buffer("calls", torch.zeros(()))
    report = check(Scaling(), against=counting, like=[x])
    assert report.verdict == "inconclusive" and "its buffer calls" in report.text, report.text


def test_a_spec_that_crashes_torch_mlir_gets_sampled_bounds():
    like = [torch.arange(50, dtype=torch.uint8)]
    assert lockstep.check(lambda x: x + x, against=lambda x: 2 * x, like=like)


def one_pass_variance(x):
    return (x * x).mean(1) - x.mean(1) ** 2


def second_largest(x):
    """Wrong where the two largest are equal. Only x[1::2] counts, which is never all zeros."""
    x = x[1::2]
    return x.masked_fill(x == x.amax(1, keepdim=True), -math.inf).amax(1)


@pytest.mark.parametrize(
    ("spec", "wrong", "trial"),
    [
        (lambda x: x.var(1, correction=0), one_pass_variance, "far from zero"),
        (torch.nn.functional.normalize, lambda x: x / x.norm(dim=1, keepdim=True), "rows of zeros"),
        (lambda x: x[1::2].topk(2).values[:, 1], second_largest, "small integers"),
    ],
)
def test_sampled_checks_try_the_edges(spec, wrong, trial):
    like = (torch.randn(16, 50),)
    check = functools.partial(lockstep.check, against=spec, like=like, bounds="sampled")
    assert check(spec)
    report = check(wrong)
    assert report.verdict == "disagree" and trial in report.text, report.text


@pytest.mark.parametrize("prefers", ["first", "last"])
def test_topk_may_order_ties_either_way(prefers):
    def top_two(x, shift=0):
        if prefers == "last":
            x = x.flip(1)
        places = x.sort(dim=1, descending=True, stable=True).indices[:, shift : shift + 2]
        return places if prefers == "first" else 11 - places

    like = (torch.randn(64, 12).bfloat16(),)
    check = functools.partial(lockstep.check, against=lambda x: x.topk(2).indices, like=like)
    assert check(top_two)
    assert check(functools.partial(top_two, shift=1)).verdict == "disagree"


def test_a_quantizer_may_round_a_tie_either_way():
    def spec(x):
        return (x / (x.abs().amax(1, keepdim=True) / 127)).round().to(torch.int8)

    def scaled(x):
        return x * (127 / x.abs().amax(1, keepdim=True))

    like = (torch.tensor([6.0, 3, 3, 3, 3, -3, -3, -3]).repeat(4096, 1),)
    check = functools.partial(lockstep.check, against=spec, like=like, bounds="sampled")
    assert check(lambda x: scaled(x).nextafter(torch.zeros(())).round().to(torch.int8))
    assert check(lambda x: scaled(x).to(torch.int8)).verdict == "disagree"


@pytest.mark.parametrize(("threshold", "is_advised"), [(20, True), (5, False)])
def test_a_tolerance_is_named_only_if_it_passes(threshold, is_advised, bounds):
    def softplus(x):
        return torch.where(x > threshold, x, (1 + x.exp()).log())

    spec, like = torch.nn.functional.softplus, (torch.randn(100),)
    report = lockstep.check(softplus, against=spec, like=like, bounds=bounds)
    assert report.verdict == "disagree"
    assert ("passes with atol=1e-06, rtol=1e-06" in report.text) == is_advised, report.text


def test_faults_are_found_although_the_spec_is_random():
    def spec(x, y):
        return torch.nn.functional.dropout(x + y)

    op = functools.partial(ops.add, bug="no load mask")
    like = torch.randn(1000), torch.randn(1000)
    assert lockstep.check(op, against=spec, like=like, bounds="sampled").verdict == "fault"


def test_the_gradient_of_silu_has_derived_bounds():
    pytest.importorskip("torch_mlir")
    like, silu = (torch.randn(50).requires_grad_(),), torch.nn.functional.silu
    check = functools.partial(lockstep.check, against=silu, like=like, bounds="derived")
    assert check(lambda x: x * x.sigmoid())
    assert check(lambda x: x * x.sigmoid().detach()).verdict == "disagree"


def test_rounding_to_8_bits_is_part_of_the_spec():
    f8 = torch.float8_e4m3fn

    def spec(x):
        return (x / x.abs().max() * 448).to(f8)

    check = functools.partial(lockstep.check, against=spec, like=(torch.randn(2000),))
    assert check(lambda x: (x * (448 / x.abs().max())).to(f8))
    assert check(lambda x: (x * (447 / x.abs().max())).to(f8)).verdict == "disagree"


WIDENING = """func.func @widen(%x: tensor<50xf8E4M3FN>) -> tensor<50xf32> {
  %wide = arith.extf %x : tensor<50xf8E4M3FN> to tensor<50xf32>
  return %wide : tensor<50xf32>
}"""


@pytest.mark.parametrize("spec", [torch.Tensor.float, WIDENING], ids=["PyTorch", "MLIR"])
def test_arguments_of_8_bits(spec):
    like = (torch.randn(50).to(torch.float8_e4m3fn),)
    check = functools.partial(lockstep.check, against=spec, like=like)
    assert check(lambda x: x.half().float())
    assert check(lambda x: x.view(torch.float8_e5m2).float()).verdict == "disagree"


def test_a_spec_that_does_not_export_says_why():
    def spec(x):
        return x if x[0] > 0 else -x

    report = lockstep.check(spec, against=spec, like=(torch.randn(50),))
    assert report and "sampled in f64, not derived, since" in report.text
    with pytest.raises(lockstep.CompileError, match="no derived bounds"):
        lockstep.check(spec, against=spec, like=(torch.randn(50),), bounds="derived")


def test_either_side_may_be_a_module(root):
    scale, like = root / "examples/scale.mlir", (torch.randn(50), 3.0)
    assert lockstep.check(torch.mul, against=scale, like=like)
    assert lockstep.check(torch.add, against=scale, like=like).verdict == "disagree"
    assert lockstep.check(scale, against=torch.mul, like=like, backend="sim", bounds="sampled")


@pytest.mark.parametrize(
    ("candidate", "spec", "verdict"),
    [
        (lambda x: (x * MASK).sum(), lambda x: x[11:].sum(), "disagree"),
        (lambda x: torch.where(MASK, x, 0).sum(), lambda x: x[11:].sum(), "agree"),
        (lambda x: x * (x > 5), lambda x: torch.where(x > 5, x, 0), "agree"),
    ],
)
def test_nan_where_the_spec_does_not_read(candidate, spec, verdict):
    report = lockstep.check(candidate, against=spec, like=(torch.randn(50),), bounds="sampled")
    assert report.verdict == verdict, report.text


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
