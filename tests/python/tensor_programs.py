"""Random programs of linalg ops, with their arguments: odd, dynamic and strided shapes."""

import math
import random
from typing import NamedTuple

import numpy as np

LENGTHS = [1, 2, 3, 5, 8, 15, 16, 17, 24, 31, 33, 48, 64, 65, 100, 129, 257, 530, 1100, 70_001]
UNARY = ["math.exp", "math.tanh", "math.sin", "math.erf", "math.absf", "arith.negf"]
BINARY = ["arith.addf", "arith.subf", "arith.mulf", "arith.maximumf", "arith.minnumf"]
INTEGER = ["arith.addi", "arith.subi", "arith.xori", "arith.maxsi", "arith.minui", "arith.muli"]
NARROWER = {"f32": ["f16", "bf16"], "f64": ["f32"], "i32": ["i8"]}
DTYPES = {"f16": np.float16, "f32": np.float32, "f64": np.float64, "i32": np.int32, "i8": np.int8}


class Size(NamedTuple):
    length: int
    is_dynamic: bool = False

    def __str__(self):
        return "?" if self.is_dynamic else str(self.length)


class Tensor(NamedTuple):
    name: str
    sizes: tuple
    element: str

    @property
    def shape(self):
        return "".join(f"{size}x" for size in self.sizes) + self.element

    @property
    def type(self):
        return f"tensor<{self.shape}>"

    @property
    def loops(self):
        return [f"d{i}" for i in range(len(self.sizes))]


def joined(items):
    return ", ".join(map(str, items))


class Program:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.parameters, self.arguments, self.lines, self.indices = [], [], [], {}
        self.dynamic_share = self.random.choice([0, 0, 0.5, 1])
        element = self.random.choice(["f32"] * 6 + ["f64", "f16", "i32", "i8"])
        x = self.argument(self.draw_sizes(self.random.choice([1, 2, 2, 2, 3, 3, 4])), element)
        steps = [self.elementwise, self.normalize, self.normalize, self.reduce, self.argmax]
        steps += [self.transpose, self.window, self.contract, self.contract, self.gather]
        steps += [self.mask, self.flip]
        if element == "f32" and self.random.random() < 0.2:
            x = self.cast(x, "arith.truncf", "bf16")
        results = []
        for _ in range(self.random.randint(1, 4)):
            x = self.random.choice(steps)(x) if x.sizes else x
            results += [x] * (self.random.random() < 0.15)
        results = [
            self.cast(r, "arith.extf", "f32") if r.element == "bf16" else r for r in [*results, x]
        ]
        types = joined(result.type for result in results)
        self.lines.append(f"return {joined(result.name for result in results)} : {types}")
        body = "\n  ".join(self.lines)
        self.text = f"func.func @f({joined(self.parameters)}) -> ({types}) {{\n  {body}\n}}\n"

    # ---- Pieces ----

    def draw_size(self, most):
        lengths = [length for length in LENGTHS if length <= max(most, 1)]
        is_dynamic = self.random.random() < self.dynamic_share
        is_empty = is_dynamic and self.random.random() < 0.03
        return Size(0 if is_empty else self.random.choice(lengths), is_dynamic)

    def draw_sizes(self, rank):
        sizes = []
        for _ in range(rank):
            sizes.append(self.draw_size(200_000 // max(math.prod(s.length for s in sizes), 1)))
        self.random.shuffle(sizes)
        return tuple(sizes)

    def emit(self, op):
        self.lines.append(f"%v{len(self.lines)} = {op}")
        return f"%v{len(self.lines) - 1}"

    def index(self, size):
        """The size as a value that the compiler cannot see."""
        if size not in self.indices:
            self.indices[size] = self.parameter("index", size.length)
        return self.indices[size]

    def parameter(self, type_name, value):
        self.parameters.append(f"%a{len(self.arguments)}: {type_name}")
        self.arguments.append(value)
        return f"%a{len(self.arguments) - 1}"

    def draw_array(self, lengths, element):
        array = self.numbers.standard_normal(lengths) * (1 if "f" in element else 30)
        if "f" in element and array.size and self.random.random() < 0.2:
            places = self.numbers.integers(array.size, size=4)
            array.flat[places] = [np.nan, np.inf, 0.0, -0.0]
        if element == "i1":
            return array > 0
        return array.astype(DTYPES[element])

    def cast(self, x, op, element):
        result = x._replace(element=element)
        return result._replace(name=self.emit(f"{op} {x.name} : {x.type} to {result.type}"))

    def argument(self, sizes, element):
        if element == "bf16":  # which NumPy lacks
            return self.cast(self.argument(sizes, "f32"), "arith.truncf", element)
        tensor, lengths = Tensor("", tuple(sizes), element), [size.length for size in sizes]
        if not sizes or self.random.random() < 0.8:
            name = self.parameter(tensor.type, np.asarray(self.draw_array(lengths, element)))
            return tensor._replace(name=name)
        step = self.random.choice([1, 2])
        larger = self.draw_array([*lengths[:-1], 1 + step * lengths[-1]], element)
        strides = joined(["?"] * (len(sizes) - 1) + [self.random.choice(["?", step])])
        memref = f"memref<{tensor.shape}, strided<[{strides}], offset: ?>>"
        view = self.parameter(memref, larger[..., 1::step])
        name = self.emit(f"bufferization.to_tensor {view} restrict : {memref} to {tensor.type}")
        return tensor._replace(name=name)

    def empty(self, sizes, element):
        tensor = Tensor("", tuple(sizes), element)
        dynamic = joined(self.index(size) for size in sizes if size.is_dynamic)
        return tensor._replace(name=self.emit(f"tensor.empty({dynamic}) : {tensor.type}"))

    def scalar(self, element):
        value = self.random.choice([0, -3, 1])
        return self.emit(f"arith.constant {float(value) if 'f' in element else value} : {element}")

    def initial(self, sizes, element):
        if self.random.random() < 0.25:
            return self.argument(sizes, element)
        out, value = self.empty(sizes, element), self.scalar(element)
        fill = f"linalg.fill ins({value} : {element}) outs({out.name} : {out.type}) -> {out.type}"
        return out._replace(name=self.emit(fill))

    def generic(self, loops, inputs, outputs, body):
        """Each operand comes with its indices. The body has them as %x0, %x1 and so on."""
        operands = inputs + outputs
        maps = joined(f"affine_map<({joined(loops)}) -> ({joined(at)})>" for _, at in operands)
        kinds = joined('"parallel"' if loop in outputs[0][1] else '"reduction"' for loop in loops)
        ins, outs = (
            f"{joined(t.name for t, _ in group)} : {joined(t.type for t, _ in group)}"
            for group in (inputs, outputs)
        )
        block = joined(f"%x{i}: {t.element}" for i, (t, _) in enumerate(operands))
        name = f"%v{len(self.lines)}"
        self.lines.append(
            f"{name}:{len(outputs)} = linalg.generic {{indexing_maps = [{maps}], iterator_types = "
            f"[{kinds}]}} ins({ins}) outs({outs}) {{\n  ^bb0({block}):\n    {body}\n  }} -> "
            f"({joined(t.type for t, _ in outputs)})"
        )
        return [t._replace(name=f"{name}#{i}") for i, (t, _) in enumerate(outputs)]

    def unary(self, element):
        return self.random.choice(UNARY) if "f" in element else "math.absi"

    def binary(self, element):
        return self.random.choice(BINARY if "f" in element else INTEGER)

    def combine(self, x, y, at):
        e, out = x.element, self.empty(x.sizes, x.element)
        body = f"%u = {self.unary(e)} %x1 : {e} %r = {self.binary(e)} %x0, %u : {e}"
        inputs = [(x, x.loops), (y, at)]
        return self.generic(x.loops, inputs, [(out, x.loops)], f"{body} linalg.yield %r : {e}")[0]

    def fold(self, x, kept):
        e, out = x.element, self.initial([x.sizes[i] for i in kept], x.element)
        term = self.random.choice(["%x0", "%u"])
        body = f"%u = {self.unary(e)} %x0 : {e} %r = {self.binary(e)} %x1, {term} : {e}"
        outputs = [(out, [x.loops[i] for i in kept])]
        return self.generic(x.loops, [(x, x.loops)], outputs, f"{body} linalg.yield %r : {e}")[0]

    def some_axes(self, x):
        rank = len(x.sizes)
        if self.random.random() < 0.6:
            return list(range(rank - self.random.randint(1, min(rank, 2))))
        return sorted(self.random.sample(range(rank), self.random.randrange(rank)))

    # ---- Steps ----

    def elementwise(self, x):
        axes = self.random.sample(range(len(x.sizes)), self.random.randint(0, len(x.sizes)))
        other = self.argument([x.sizes[i] for i in axes], x.element)
        return self.combine(x, other, [x.loops[i] for i in axes])

    def reduce(self, x):
        return self.fold(x, self.some_axes(x))

    def normalize(self, x):
        kept = self.some_axes(x)
        if x.element in ("f16", "f32") and self.random.random() < 0.3:
            x = self.cast(x, "arith.extf", "f32" if x.element == "f16" else "f64")
        for _ in range(self.random.randint(1, 2)):
            x = self.combine(x, self.fold(x, kept), [x.loops[i] for i in kept])
        return x

    def argmax(self, x):
        e, at = x.element, x.loops[:-1]
        greater = "arith.cmpf ogt," if "f" in e else "arith.cmpi sgt,"
        convert = "arith.sitofp %x1 : i32 to " + e if "f" in e else f"arith.addi %x0, %x0 : {e}"
        body = (
            f"%i = linalg.index {len(at)} : index %j = arith.index_cast %i : index to i32 "
            f"%m = {'arith.maximumf' if 'f' in e else 'arith.maxsi'} %x0, %x1 : {e} "
            f"%g = {greater} %x0, %x1 : {e} %k = arith.select %g, %j, %x2 : i32 "
            f"linalg.yield %m, %k : {e}, i32"
        )
        outputs = [(self.initial(x.sizes[:-1], element), at) for element in (e, "i32")]
        _, place = self.generic(x.loops, [(x, x.loops)], outputs, body)
        if "f" not in e:
            return place
        body = f"%c = {convert} %r = arith.addf %x0, %c : {e} linalg.yield %r : {e}"
        out = self.empty(x.sizes, e)
        return self.generic(x.loops, [(x, x.loops), (place, at)], [(out, x.loops)], body)[0]

    def transpose(self, x):
        order = self.random.sample(range(len(x.sizes)), len(x.sizes))
        e, out = x.element, self.empty([x.sizes[i] for i in order], x.element)
        body = f"%r = {self.unary(e)} %x0 : {e} linalg.yield %r : {e}"
        return self.generic(x.loops, [(x, x.loops)], [(out, [x.loops[i] for i in order])], body)[0]

    def pad(self, x, axes, width):
        margins = [width * (i in axes) for i in range(len(x.sizes))]
        sizes = [s._replace(length=s.length + 2 * m) for s, m in zip(x.sizes, margins, strict=True)]
        out, value = Tensor("", tuple(sizes), x.element), self.scalar(x.element)
        block = joined(f"%{loop}: index" for loop in x.loops)
        name = self.emit(
            f"tensor.pad {x.name} low{margins} high{margins} {{ ^bb0({block}): "
            f"tensor.yield {value} : {x.element} }} : {x.type} to {out.type}"
        )
        return out._replace(name=name)

    def multiply_add(self, loops, left, right, out):
        """The right factor, or both, may be stored in a narrower type."""
        (_, right_sizes, e), at = right
        narrow = self.random.choice([e, self.random.choice(NARROWER.get(e, [e]))])
        kind, widen = ("f", "arith.extf") if "f" in e else ("i", "arith.extsi")
        body, factors = "", ["%x0", "%x1"]
        if narrow != e:
            body, factors[1] = f"%w = {widen} %x1 : {narrow} to {e} ", "%w"
        if narrow != e and self.random.random() < 0.5:
            left = (self.cast(left[0], f"arith.trunc{kind}", narrow), left[1])
            body, factors[0] = f"{body}%n = {widen} %x0 : {narrow} to {e} ", "%n"
        body += f"%p = arith.mul{kind} {joined(factors)} : {e} "
        body += f"%r = arith.add{kind} %x2, %p : {e} linalg.yield %r : {e}"
        return self.generic(loops, [left, (self.argument(right_sizes, narrow), at)], [out], body)[0]

    def window(self, x):
        """A pooling, or a convolution that is depthwise or sums over some other axis."""
        rank, stride = len(x.sizes), self.random.choice([1, 1, 2, 3])
        axes = sorted(self.random.sample(range(rank), self.random.randint(1, min(rank, 2))))
        at, out = x.loops, dict(zip(x.loops, x.sizes, strict=True))
        for i in axes:
            at[i] = f"d{i} * {stride} + k{i}"
            out[f"d{i}"] = x.sizes[i]._replace(length=-(-x.sizes[i].length // stride))
        taps = {f"k{i}": Size(3) for i in axes}
        others = [loop for loop in x.loops if loop in at and out[loop].length <= 129]
        if others and self.random.random() < 0.7:
            channel = self.random.choice(others)
            taps = {channel: out[channel], **taps}
            if self.random.random() < 0.7:
                filters = self.draw_size(17)
                out = dict(("f", filters) if item[0] == channel else item for item in out.items())
                taps = {"f": filters, **taps}
        loops, e = list({**out, **taps}), x.element
        padded, result = (self.pad(x, axes, 1), at), (self.initial(out.values(), e), list(out))
        weights = (Tensor("", tuple(taps.values()), e), list(taps))
        if len(taps) > len(axes):
            return self.multiply_add(loops, padded, weights, result)
        body = f"%r = {self.binary(e)} %x2, %x0 : {e} linalg.yield %r : {e}"
        return self.generic(
            loops, [padded, (self.empty(taps.values(), e), list(taps))], [result], body
        )[0]

    def contract(self, x):
        sizes = dict(zip(x.loops, x.sizes, strict=True))
        summed = (
            x.loops[-1:]
            if self.random.random() < 0.6
            else self.random.sample(x.loops, 1 + len(x.loops) // 3)
        )
        kept = [loop for loop in x.loops if loop not in summed]
        batch = kept[: self.random.randrange(max(len(kept), 1))]
        count = max(math.prod(size.length for size in x.sizes), 1)
        sizes["n"] = self.draw_size(
            min(4_000_000 // count, 300_000 // max(math.prod(sizes[k].length for k in kept), 1))
        )
        right = batch + self.random.choice([[*summed, "n"], ["n", *summed]])
        out = self.random.choice([[*kept, "n"], [*batch, "n", *kept[len(batch) :]]])
        factor = Tensor("", tuple(sizes[loop] for loop in right), x.element)
        result = self.initial([sizes[loop] for loop in out], x.element)
        return self.multiply_add(list(sizes), (x, x.loops), (factor, right), (result, out))

    def gather(self, x):
        axis = self.random.randrange(len(x.sizes))
        length = x.sizes[axis].length
        if not length:
            return x
        size = self.draw_size(2 * length)
        places = Tensor("", (size,), "i32")
        drawn = self.numbers.integers(length, size=size.length, dtype=np.int32)
        places = places._replace(name=self.parameter(places.type, drawn))
        indices = [f"linalg.index {i} : index" for i in range(len(x.sizes))]
        indices[axis] = "arith.index_cast %x0 : i32 to index"
        body = "".join(f"%d{i} = {index} " for i, index in enumerate(indices))
        body += (
            f"%r = tensor.extract {x.name}[{joined('%' + loop for loop in x.loops)}] : {x.type} "
        )
        body += f"linalg.yield %r : {x.element}"
        out = self.empty([*x.sizes[:axis], size, *x.sizes[axis + 1 :]], x.element)
        return self.generic(x.loops, [(places, [x.loops[axis]])], [(out, x.loops)], body)[0]

    def mask(self, x):
        """Compares with some of a mask, and later selects by the result."""
        rank, e = len(x.sizes), x.element
        axes = sorted(self.random.sample(range(rank), self.random.randint(1, rank)))
        given = (self.argument([x.sizes[i] for i in axes], "i1"), [x.loops[i] for i in axes])
        greater = "arith.cmpf ogt," if "f" in e else "arith.cmpi sgt,"
        body = f"%g = {greater} %x0, {self.scalar(e)} : {e} "
        body += "%r = arith.xori %g, %x1 : i1 linalg.yield %r : i1"
        (mask,) = self.generic(
            x.loops, [(x, x.loops), given], [(self.empty(x.sizes, "i1"), x.loops)], body
        )
        body = f"%r = arith.select %x1, %x0, {self.scalar(e)} : {e} linalg.yield %r : {e}"
        inputs = [(x, x.loops), (self.flip(mask), x.loops)]
        return self.generic(x.loops, inputs, [(self.empty(x.sizes, e), x.loops)], body)[0]

    def flip(self, x):
        axis = self.random.choice([len(x.sizes) - 1, self.random.randrange(len(x.sizes))])
        last = self.emit(f"arith.constant {x.sizes[axis].length - 1} : index")
        body = "".join(f"%{loop} = linalg.index {i} : index " for i, loop in enumerate(x.loops))
        at = joined("%back" if i == axis else f"%d{i}" for i in range(len(x.sizes)))
        body += f"%back = arith.subi {last}, %d{axis} : index "
        body += f"%r = tensor.extract {x.name}[{at}] : {x.type} linalg.yield %r : {x.element}"
        return self.generic(
            x.loops, [(x, x.loops)], [(self.empty(x.sizes, x.element), x.loops)], body
        )[0]
