"""Random pairs of a plain kernel and a careful rewrite of it. A check of one must never disagree.

A kernel is a chain of steps on a matrix. Each step has several forms that differ only in rounding:
the spec takes the first, and the rewrite any.
"""

import math
import random
from collections.abc import Callable

from kernel_writer import Tensor, write_kernel

Form = Callable[[Tensor, Tensor, Tensor], Tensor]  # of the value, a row of weights and a matrix
LOG2E = math.log2(math.e)

WELFORD = """%one = arith.constant 1.0 : f32
%n = arith.addf %x1, %one : f32
%d = arith.subf %x0, %x2 : f32
%step = arith.divf %d, %n : f32
%mean = arith.addf %x2, %step : f32
%e = arith.subf %x0, %mean : f32
%m2 = math.fma %d, %e, %x3 : f32
linalg.yield %n, %mean, %m2 : f32, f32, f32"""

ONLINE_SUM = """%top = arith.maximumf %x0, %x1 : f32
%old = arith.subf %x1, %top : f32
%new = arith.subf %x0, %top : f32
%shrink = math.exp %old : f32
%term = math.exp %new : f32
%sum = math.fma %x2, %shrink, %term : f32
linalg.yield %top, %sum : f32, f32"""


def exp(x: Tensor) -> Tensor:
    return x.op("math.exp")


def inverse(x: Tensor) -> Tensor:
    return x.like(1) / x


def sigmoid(x: Tensor) -> Tensor:
    return inverse(exp(-x) + 1)


def fold(x: Tensor, starts: list[float], body: str) -> list[Tensor]:
    outs = [x.writer.full((x.shape[0], 1), x.element, start) for start in starts]
    return x.writer.generic([x], outs, body.splitlines(), reduces=True)


def split_sum(x: Tensor) -> Tensor:
    size = x.shape[1]
    return x.part(1, size // 3, size).sum() + x.part(1, 0, size // 3).sum()


def split_matmul(x: Tensor, w: Tensor) -> Tensor:
    size, half = x.shape[1], x.shape[1] // 2
    late = x.part(1, half, size).matmul(w.part(0, half, size))
    return late + x.part(1, 0, half).matmul(w.part(0, 0, half))


def softmax(x: Tensor) -> Tensor:
    terms = exp(x - x.max())
    return terms / terms.sum()


def softmax_by_exp2(x: Tensor) -> Tensor:
    terms = x.op("math.fma", LOG2E, x.max() * -LOG2E).op("math.exp2")
    return terms * inverse(split_sum(terms))


def online_softmax(x: Tensor) -> Tensor:
    top, total = fold(x, [-math.inf, 0], ONLINE_SUM)
    return exp(x - top) * inverse(total)


def layer_norm(x: Tensor) -> Tensor:
    centered = x - x.sum() / x.shape[1]
    return centered / ((centered * centered).sum() / x.shape[1] + 1e-5).op("math.sqrt")


def welford_norm(x: Tensor) -> Tensor:
    _, mean, squares = fold(x, [0, 0, 0], WELFORD)
    scale = (squares * (1 / x.shape[1]) + 1e-5).op("math.rsqrt")
    return x.op("math.fma", scale, -(mean * scale))


def rms_scale(squares: Tensor, size: int) -> Tensor:
    return (squares * (1 / size) + 1e-6).op("math.rsqrt")


def clamp(x: Tensor, limit: float) -> Tensor:
    return x.op("arith.minimumf", limit).op("arith.maximumf", -limit)


def step_size(x: Tensor) -> Tensor:
    return x.op("math.absf").max().op("arith.maximumf", 1e-4) / 127


def tanh_gelu(x: Tensor) -> Tensor:
    return x * 0.5 * (((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)).op("math.tanh") + 1)


def gelu_by_sigmoid(x: Tensor) -> Tensor:
    scale = 2 * math.sqrt(2 / math.pi)
    return x * sigmoid(x * (x * x).op("math.fma", 0.044715 * scale, scale))


STEPS: list[list[Form]] = [
    [
        lambda x, g, w: softmax(x),
        lambda x, g, w: softmax_by_exp2(x),
        lambda x, g, w: online_softmax(x),
    ],
    [lambda x, g, w: layer_norm(x), lambda x, g, w: welford_norm(x)],
    [
        lambda x, g, w: x / ((x * x).sum() / x.shape[1] + 1e-6).op("math.sqrt") * g,
        lambda x, g, w: x * (g * rms_scale(split_sum(x * x), x.shape[1])),
    ],
    [
        lambda x, g, w: x.matmul(w) * 0.1,
        lambda x, g, w: split_matmul(x, w) / 10,
        lambda x, g, w: x.matmul(w * 0.1),
    ],
    [lambda x, g, w: x.matmul(w) + g, lambda x, g, w: g + split_matmul(x, w)],
    [lambda x, g, w: x * g + 0.3, lambda x, g, w: x.op("math.fma", g, 0.3)],
    [lambda x, g, w: (x - g) / 0.226, lambda x, g, w: x.op("math.fma", 1 / 0.226, g / -0.226)],
    [lambda x, g, w: x * sigmoid(x), lambda x, g, w: x / ((x * -LOG2E).op("math.exp2") + 1)],
    [lambda x, g, w: tanh_gelu(x), lambda x, g, w: gelu_by_sigmoid(x)],
    [lambda x, g, w: x.op("arith.maximumf", 0), lambda x, g, w: x.where(x.compare("ogt", 0), 0)],
    [
        lambda x, g, w: x.where(x.compare("ogt", 0), x * 0.01),
        lambda x, g, w: x.op("arith.maximumf", x / 100),
    ],
    [
        lambda x, g, w: x - x.max() - exp(x - x.max()).sum().op("math.log"),
        lambda x, g, w: x - (x.max() + split_sum(exp(x - x.max())).op("math.log")),
    ],
    [
        lambda x, g, w: clamp((x / step_size(x)).op("math.roundeven"), 127) * step_size(x),
        lambda x, g, w: clamp(x * inverse(step_size(x)), 127).op("math.roundeven") * step_size(x),
    ],
    [
        lambda x, g, w: x * (-sigmoid(g) + 1) + g * sigmoid(g),
        lambda x, g, w: (g - x).op("math.fma", sigmoid(g), x),
    ],
    [
        lambda x, g, w: x.where((x * 0.7).compare("ogt", x.sum() / x.shape[1]), g),
        lambda x, g, w: x.where(x.compare("ogt", split_sum(x) / (0.7 * x.shape[1])), g),
    ],
]


def random_pair(seed: int) -> tuple[str, str]:
    """The spec and its rewrite. The spec stores each step's result, which the rewrite may fuse."""
    draw = random.Random(seed)
    element = draw.choice(["f32", "f32", "f16", "bf16"])
    rows, size = draw.choice([1, 5, 16]), draw.choice([6, 33, 64, 130])
    steps = draw.choices(STEPS, k=draw.choice([1, 1, 2, 2, 3, 4]))

    def chain(forms: list[Form], is_fused: bool) -> str:
        def kernel(x: Tensor, g: Tensor, w: Tensor) -> Tensor:
            for form in forms:
                x = form(x.to("f32"), g.to("f32"), w.to("f32"))
                x = x if is_fused else x.to(element)
            return x.to(element)

        shapes = [(rows, size), (1, size), (size, size)]
        return write_kernel(kernel, *((shape, element) for shape in shapes))

    spec = chain([forms[0] for forms in steps], is_fused=False)
    return spec, chain([draw.choice(forms[1:]) for forms in steps], is_fused=draw.random() < 0.5)
