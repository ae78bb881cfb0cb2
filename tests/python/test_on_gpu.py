"""Callables that run on a real GPU, as the candidates of check(..., like=...)."""

import functools

import pytest

import lockstep

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
ops = pytest.importorskip("triton_ops")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

SOURCE = """
extern "C" __global__ void twice(const float *x, float *out, int first, int end, int shift) {
  int i = first + threadIdx.x;
  if (i < end) out[i] = 2 * x[i + shift];
}"""


@pytest.mark.parametrize(
    ("first", "shift", "in_place_past_end", "verdict", "part"),
    [
        (0, 0, False, "agree", "It ran on"),
        (1, 0, False, "disagree", "nan"),  # leaves an element out
        (0, 1, False, "disagree", "result 0"),
        (0, 0, True, "disagree", "writes beside"),
    ],
)
def test_a_cuda_kernel(first, shift, in_place_past_end, verdict, part):
    kernel = torch.cuda._compile_kernel(SOURCE, "twice")

    def twice(x):
        out = torch.empty_like(x)
        kernel((1, 1, 1), (128, 1, 1), [x, out, first, len(x), shift])
        if in_place_past_end:
            kernel((1, 1, 1), (1, 1, 1), [x, x, len(x), len(x) + 1, -1])
        return out

    report = lockstep.check(twice, against=lambda x: 2 * x, like=(torch.randn(100).cuda(),))
    assert report.verdict == verdict and part in report.text, report.text


@pytest.mark.parametrize("bug", ["", "no maximum", "assumes a dense gradient"])
def test_a_triton_op_with_its_gradient(bug):
    like = (torch.randn(4, 128, device="cuda")[:, :100].requires_grad_(),)
    op = functools.partial(ops.softmax, bug=bug)
    report = lockstep.check(op, against=lambda x: x.softmax(1), like=like)
    assert report.verdict == ("disagree" if bug else "agree"), report.text


def test_pytorchs_own_fused_attention():
    like = [torch.randn(1, 2, 128, 64).cuda().bfloat16().requires_grad_() for _ in range(3)]
    causal = functools.partial(torch.nn.functional.scaled_dot_product_attention, is_causal=True)
    report = lockstep.check(causal, against=causal, like=like)
    assert report, report.text


def test_every_configuration_of_an_autotuner_counts():
    configs = [triton.Config({"BLOCK": size}) for size in (64, 32)]
    tuned = triton.autotune(configs, key=[], reset_to_zero=["out"])(ops.sum_kernel)

    def total(x):
        out = x.new_zeros(())
        tuned[(1,)](x, out)
        return out

    report = lockstep.check(total, against=torch.sum, like=(torch.randn(64).cuda(),))
    assert report.verdict == "disagree" and "configuration 1" in report.text, report.text
