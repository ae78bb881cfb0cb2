"""check(..., like=...) on plain functions and modules."""

import dataclasses
import functools
import math

import pytest

import lockstep

torch = pytest.importorskip("torch")
pytest.importorskip("triton")
attention = torch.nn.functional.scaled_dot_product_attention
MASK = torch.arange(50) > 10
Pair = dataclasses.make_dataclass("Pair", ["a", "b"])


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
