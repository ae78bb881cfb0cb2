"""A ResNet-50 and transformer blocks with random weights, in the linalg that exporters write.

python bench/networks.py resnet|transformer > model.mlir
"""

import math
import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Value(NamedTuple):
    name: str
    shape: tuple[int, ...]

    @property
    def type(self) -> str:
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}f32>"


def affine_map(rank: int, dims: Sequence[int]) -> str:
    loops, used = (", ".join(f"d{dim}" for dim in some) for some in (range(rank), dims))
    return f"affine_map<({loops}) -> ({used})>"


class Network:
    def __init__(self, *shape: int) -> None:
        self.input = Value("%input", shape)
        self.lines = ["%zero = arith.constant 0.0 : f32", "%low = arith.constant 0xFF800000 : f32"]
        self.resources: list[str] = []
        self.random = np.random.default_rng(0)

    def op(self, shape: Sequence[int], text: str) -> Value:
        """RESULT in the text stands for the result's type."""
        value = Value(f"%{len(self.lines)}", tuple(shape))
        self.lines.append(f"{value.name} = {text.replace('RESULT', value.type)}")
        return value

    def weight(self, *shape: int, scale: float = 0.1, mean: float = 0) -> Value:
        data = (mean + scale * self.random.standard_normal(shape)).astype("<f4")
        name = f"weight{len(self.resources)}"
        self.resources.append(f'{name}: "0x04000000{data.tobytes().hex()}"')
        return self.op(shape, f"arith.constant dense_resource<{name}> : RESULT")

    def empty(self, shape: Sequence[int]) -> Value:
        return self.op(shape, "tensor.empty() : RESULT")

    def named(self, op: str, inputs: Sequence[Value], shape: Sequence[int], start: str) -> Value:
        fill = f"linalg.fill ins({start} : f32) outs({self.empty(shape).name} : RESULT) -> RESULT"
        names, types = (", ".join(part) for part in zip(*((x.name, x.type) for x in inputs)))  # noqa: B905
        out = self.op(shape, fill).name
        return self.op(shape, f"{op} ins({names} : {types}) outs({out} : RESULT) -> RESULT")

    def map(self, x: Value, body: str, *others: tuple[Value, Sequence[int]]) -> Value:
        """The body takes %x0, %x1 and so on to %r. Each other operand comes with its loops."""
        rank = len(x.shape)
        operands, out = [(x, range(rank)), *others], self.empty(x.shape).name
        maps = ", ".join(affine_map(rank, dims) for _, dims in [*operands, operands[0]])
        return self.op(
            x.shape,
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = "
            f"""[{", ".join(['"parallel"'] * rank)}]}} """
            f"ins({', '.join(v.name for v, _ in operands)} : "
            f"{', '.join(v.type for v, _ in operands)}) outs({out} : RESULT) {{"
            f"\n^bb0({''.join(f'%x{i}: f32, ' for i in range(len(operands)))}%out: f32):\n"
            f"{body.replace(';', f' : f32{chr(10)}')} : f32\nlinalg.yield %r : f32\n}} -> RESULT",
        )

    def add(self, x: Value, y: Value) -> Value:
        last = range(len(x.shape) - len(y.shape), len(x.shape))
        return self.map(x, "%r = arith.addf %x0, %x1", (y, last))

    def scale(self, x: Value, factor: float) -> Value:
        return self.map(x, f"%c = arith.constant {factor:e}; %r = arith.mulf %x0, %c")

    def mean(self, x: Value, *dims: int) -> Value:
        shape = [size for dim, size in enumerate(x.shape) if dim not in dims]
        zeros = self.op(shape, "arith.constant dense<0.0> : RESULT").name
        reduce = f"linalg.reduce {{ arith.addf }} ins({x.name} : {x.type}) outs({zeros} : RESULT)"
        total = self.op(shape, f"{reduce} dimensions = {list(dims)}")
        return self.scale(total, math.prod(shape) / math.prod(x.shape))

    def dense(self, x: Value, width: int) -> Value:
        weights = self.weight(x.shape[1], width, scale=x.shape[1] ** -0.5)
        product = self.named("linalg.matmul", [x, weights], [x.shape[0], width], "%zero")
        return self.add(product, self.weight(width))

    def text(self, result: Value) -> str:
        body, resources = "\n".join(self.lines), ",\n".join(self.resources)
        return (
            f"func.func @forward(%input: {self.input.type}) -> {result.type} {{\n{body}\n"
            f"return {result.name} : {result.type}\n}}\n"
            f"{{-# dialect_resources: {{ builtin: {{\n{resources}\n}} }} #-}}\n"
        )


class ResNet(Network):
    def pad(self, x: Value, margin: int, filler: str) -> Value:
        sides, (n, c, h, w) = [0, 0, margin, margin], x.shape
        body = f"^bb0(%n: index, %c: index, %h: index, %w: index): tensor.yield {filler} : f32"
        text = f"tensor.pad {x.name} low{sides} high{sides} {{ {body} }} : {x.type} to RESULT"
        return self.op([n, c, h + 2 * margin, w + 2 * margin], text) if margin else x

    def window(self, op: str, x: Value, w: Value, channels: int, stride: int, start: str) -> Value:
        padded, size = self.pad(x, w.shape[-1] // 2, start), x.shape[2] // stride
        steps = (
            f"{{dilations = dense<1> : vector<2xi64>, strides = dense<{stride}> : vector<2xi64>}}"
        )
        return self.named(f"{op} {steps}", [padded, w], [1, channels, size, size], start)

    def convolution(self, x: Value, channels: int, size: int, stride: int = 1) -> Value:
        """With its batch normalisation."""
        w = self.weight(channels, x.shape[1], size, size, scale=(x.shape[1] * size**2) ** -0.5)
        y = self.window("linalg.conv_2d_nchw_fchw", x, w, channels, stride, "%zero")
        body = (
            "%s = math.rsqrt %x2; %d = arith.subf %x0, %x1; %n = arith.mulf %d, %s; "
            "%g = arith.mulf %n, %x3; %r = arith.addf %g, %x4"
        )
        return self.map(
            y, body, *((self.weight(channels, mean=mean), [1]) for mean in (0, 1, 1, 0))
        )

    def relu(self, x: Value) -> Value:
        return self.map(x, "%r = arith.maximumf %x0, %zero")

    def bottleneck(self, x: Value, width: int, stride: int) -> Value:
        y = self.relu(self.convolution(self.relu(self.convolution(x, width, 1)), width, 3, stride))
        skip = x if x.shape[1] == 4 * width else self.convolution(x, 4 * width, 1, stride)
        return self.relu(self.add(self.convolution(y, 4 * width, 1), skip))


def resnet() -> str:
    net = ResNet(1, 3, 224, 224)
    x = net.relu(net.convolution(net.input, 64, 7, 2))
    x = net.window("linalg.pooling_nchw_max", x, net.empty([3, 3]), 64, 2, "%low")
    for stage, blocks in enumerate((3, 4, 6, 3)):
        for block in range(blocks):
            x = net.bottleneck(x, 64 << stage, 2 if stage and not block else 1)
    return net.text(net.dense(net.mean(x, 2, 3), 1000))


class Transformer(Network):
    def normalize(self, x: Value) -> Value:
        centred = self.map(x, "%r = arith.subf %x0, %x1", (self.mean(x, 1), [0]))
        variance = self.mean(self.map(centred, "%r = arith.mulf %x0, %x0"), 1)
        body = (
            "%e = arith.constant 1.0e-5; %v = arith.addf %x1, %e; %s = math.rsqrt %v; "
            "%n = arith.mulf %x0, %s; %r = arith.mulf %n, %x2"
        )
        return self.map(centred, body, (variance, [0]), (self.weight(x.shape[1], mean=1), [1]))

    def transpose(self, x: Value, order: list[int]) -> Value:
        shape = [x.shape[dim] for dim in order]
        operands = f"ins({x.name} : {x.type}) outs({self.empty(shape).name} : RESULT)"
        return self.op(shape, f"linalg.transpose {operands} permutation = {order}")

    def heads(self, x: Value, order: list[int]) -> Value:
        y, shape = self.dense(x, x.shape[1]), [x.shape[0], x.shape[1] // 64, 64]
        split = f"tensor.expand_shape {y.name} [[0], [1, 2]] output_shape {shape}"
        return self.transpose(self.op(shape, f"{split} : {y.type} into RESULT"), order)

    def attend(self, x: Value) -> Value:
        q, k, v = (self.heads(x, order) for order in ([1, 0, 2], [1, 2, 0], [1, 0, 2]))
        shape = [q.shape[0], x.shape[0], x.shape[0]]
        s = self.scale(self.named("linalg.batch_matmul", [q, k], shape, "%zero"), 0.125)
        operands = f"ins({s.name} : RESULT) outs({self.empty(shape).name} : RESULT)"
        p = self.op(shape, f"linalg.softmax dimension(2) {operands} -> RESULT")
        y = self.transpose(self.named("linalg.batch_matmul", [p, v], q.shape, "%zero"), [1, 0, 2])
        joined = f"tensor.collapse_shape {y.name} [[0], [1, 2]] : {y.type} into RESULT"
        return self.dense(self.op(x.shape, joined), x.shape[1])

    def block(self, x: Value) -> Value:
        x = self.add(x, self.attend(self.normalize(x)))
        gelu = (
            "%h = arith.constant 0.5; %k = arith.constant 0.70710678; %t = arith.mulf %x0, %k; "
            "%e = math.erf %t; %p = math.fma %e, %h, %h; %r = arith.mulf %x0, %p"
        )
        hidden = self.map(self.dense(self.normalize(x), 4 * x.shape[1]), gelu)
        return self.add(x, self.dense(hidden, x.shape[1]))


def transformer(blocks: int = 1, length: int = 128, width: int = 768) -> str:
    net = Transformer(length, width)
    x = net.input
    for _ in range(blocks):
        x = net.block(x)
    return net.text(x)


if __name__ == "__main__":
    print(resnet() if sys.argv[1:] == ["resnet"] else transformer())
