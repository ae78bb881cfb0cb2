"""Writes small linalg kernels from Python expressions, for the sweeps in verdicts.py.

Every op on a Tensor becomes one linalg op, and shapes broadcast as NumPy's do.
"""

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

Shape = tuple[int, ...]


def is_float(element: str) -> bool:
    return not element.startswith("i")


def width(element: str) -> int:
    return 8 if element.startswith("f8") else int(element.lstrip("bfi"))


def literal(value: float, element: str) -> str:
    if not is_float(element):
        return str(int(value))
    if math.isfinite(value):
        return f"{value:.17e}"
    bits = struct.pack({"f16": ">e", "f64": ">d"}.get(element, ">f"), value)
    return "0x" + bits[: width(element) // 8].hex().upper()


@dataclass(frozen=True)
class Tensor:
    writer: "Writer"
    name: str
    shape: Shape
    element: str

    @property
    def type(self) -> str:
        return "tensor<" + "".join(f"{size}x" for size in self.shape) + self.element + ">"

    def op(self, name: str, *others: "Tensor | float", element: str = "") -> "Tensor":
        """Applies an op of the arith or math dialect to each element."""
        suffix = f" to {element}" if element else ""
        return self.writer.map(
            [self, *others], f"{name} {{}} : {self.element}{suffix}", element or self.element
        )

    def arithmetic(self, stem: str, other: "Tensor | float") -> "Tensor":
        return self.op(f"arith.{stem}{'f' if is_float(self.element) else 'i'}", other)

    def __add__(self, other: "Tensor | float") -> "Tensor":
        return self.arithmetic("add", other)

    def __sub__(self, other: "Tensor | float") -> "Tensor":
        return self.arithmetic("sub", other)

    def __mul__(self, other: "Tensor | float") -> "Tensor":
        return self.arithmetic("mul", other)

    def __truediv__(self, other: "Tensor | float") -> "Tensor":
        return self.op("arith.divf", other)

    def __neg__(self) -> "Tensor":
        return self.op("arith.negf")

    def like(self, value: float) -> "Tensor":
        return self.writer.full(self.shape, self.element, value)

    def to(self, element: str) -> "Tensor":
        if element == self.element:
            return self
        if is_float(element) != is_float(self.element):
            return self.op("arith.sitofp" if is_float(element) else "arith.fptosi", element=element)
        names = ("extf", "truncf") if is_float(element) else ("extsi", "trunci")
        return self.op(f"arith.{names[width(element) < width(self.element)]}", element=element)

    def compare(self, predicate: str, other: "Tensor | float") -> "Tensor":
        name = "arith.cmpf" if is_float(self.element) else "arith.cmpi"
        return self.writer.map([self, other], f"{name} {predicate}, {{}} : {self.element}", "i1")

    def where(self, condition: "Tensor", other: "Tensor | float") -> "Tensor":
        line = f"arith.select {{}} : {self.element}"
        return self.writer.map([condition, self, other], line, self.element)

    def reduce(self, name: str, start: float) -> "Tensor":
        """Along the last dimension, which stays with size 1."""
        out = self.writer.full((*self.shape[:-1], 1), self.element, start)
        body = [f"%r = {name} %x1, %x0 : {self.element}", f"linalg.yield %r : {self.element}"]
        return self.writer.generic([self], [out], body, reduces=True)[0]

    def sum(self) -> "Tensor":
        return self.reduce("arith.addf" if is_float(self.element) else "arith.addi", 0)

    def max(self) -> "Tensor":
        return self.reduce("arith.maximumf", -math.inf)

    def part(self, dim: int, start: int, end: int) -> "Tensor":
        shape = tuple(end - start if d == dim else size for d, size in enumerate(self.shape))
        offsets = [start if d == dim else 0 for d in range(len(shape))]
        out = self.writer.tensor(shape, self.element)
        self.writer.lines.append(
            f"{out.name} = tensor.extract_slice {self.name}{offsets} {list(shape)} "
            f"{[1] * len(shape)} : {self.type} to {out.type}"
        )
        return out

    def matmul(self, other: "Tensor", element: str = "f32") -> "Tensor":
        zeros = self.writer.full((self.shape[0], other.shape[1]), element, 0)
        out = self.writer.tensor(zeros.shape, element)
        self.writer.lines.append(
            f"{out.name} = linalg.matmul ins({self.name}, {other.name} : {self.type}, "
            f"{other.type}) outs({zeros.name} : {zeros.type}) -> {out.type}"
        )
        return out


class Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.count = 0

    def tensor(self, shape: Shape, element: str) -> Tensor:
        self.count += 1
        return Tensor(self, f"%v{self.count}", shape, element)

    def full(self, shape: Shape, element: str, value: float) -> Tensor:
        out = self.tensor(shape, element)
        self.lines += [
            f"{out.name}_c = arith.constant {literal(value, element)} : {element}",
            f"{out.name}_e = tensor.empty() : {out.type}",
            f"{out.name} = linalg.fill ins({out.name}_c : {element}) "
            f"outs({out.name}_e : {out.type}) -> {out.type}",
        ]
        return out

    def generic(
        self, ins: Sequence[Tensor], outs: Sequence[Tensor], body: list[str], reduces: bool = False
    ) -> list[Tensor]:
        """The body's arguments are %x0, %x1 and so on."""
        operands = [*ins, *outs]
        sizes = [max(sizes) for sizes in zip(*(t.shape for t in operands), strict=True)]
        loops = ", ".join(f"d{d}" for d in range(len(sizes)))
        maps = []
        for operand in operands:
            at = (f"d{d}" if size == sizes[d] else "0" for d, size in enumerate(operand.shape))
            maps.append(f"affine_map<({loops}) -> ({', '.join(at)})>")
        kinds = ['"parallel"'] * (len(sizes) - reduces) + ['"reduction"'] * reduces
        results = [self.tensor(out.shape, out.element) for out in outs]

        def listed(word: str, group: Sequence[Tensor]) -> str:
            names, types = ", ".join(t.name for t in group), ", ".join(t.type for t in group)
            return f"{word}({names} : {types})" if group else ""

        self.lines += [
            f"{', '.join(r.name for r in results)} = linalg.generic {{indexing_maps = "
            f"[{', '.join(maps)}], iterator_types = [{', '.join(kinds)}]}} "
            f"{listed('ins', ins)} {listed('outs', outs)} {{",
            "^bb0(" + ", ".join(f"%x{i}: {t.element}" for i, t in enumerate(operands)) + "):",
            *(f"  {line}" for line in body),
            f"}} -> ({', '.join(r.type for r in results)})",
        ]
        return results

    def empty(self, shape: Shape, element: str) -> Tensor:
        out = self.tensor(shape, element)
        self.lines.append(f"{out.name} = tensor.empty() : {out.type}")
        return out

    def map(self, operands: Sequence[Tensor | float], line: str, element: str) -> Tensor:
        """`line` is the op, with {} for its operands. A number has the type of the last tensor."""
        ins = [operand for operand in operands if isinstance(operand, Tensor)]
        body, names = [], []
        for i, operand in enumerate(operands):
            if isinstance(operand, Tensor):
                names.append(f"%x{ins.index(operand)}")
            else:
                kind = ins[-1].element
                body.append(f"%c{i} = arith.constant {literal(operand, kind)} : {kind}")
                names.append(f"%c{i}")
        body += ["%r = " + line.format(", ".join(names)), f"linalg.yield %r : {element}"]
        shape = tuple(max(sizes) for sizes in zip(*(t.shape for t in ins), strict=True))
        return self.generic(ins, [self.empty(shape, element)], body)[0]


def write_kernel(function: Callable[..., Tensor], *arguments: tuple[Shape, str]) -> str:
    writer = Writer()
    tensors = [writer.tensor(*argument) for argument in arguments]
    result = function(*tensors)
    head = ", ".join(f"{t.name}: {t.type}" for t in tensors)
    body = "".join(f"  {line}\n" for line in writer.lines)
    end = f"  return {result.name} : {result.type}\n"
    return f"func.func @kernel({head}) -> {result.type} {{\n{body}{end}}}\n"
