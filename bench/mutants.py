"""One-place changes to a module's text, of the kinds that people make by mistake."""

import re
from collections.abc import Callable, Iterator

OTHER_OPERATOR = {
    "arith.addf": "arith.subf",
    "arith.subf": "arith.addf",
    "arith.mulf": "arith.addf",
    "arith.divf": "arith.mulf",
    "arith.addi": "arith.subi",
    "arith.subi": "arith.addi",
    "arith.muli": "arith.addi",
    "arith.maximumf": "arith.minimumf",
    "arith.minimumf": "arith.maximumf",
    "arith.negf": "math.absf",
    "arith.andi": "arith.ori",
    "arith.extsi": "arith.extui",
    "arith.divsi": "arith.divui",
    "math.exp": "math.exp2",
    "math.rsqrt": "math.sqrt",
    "math.sqrt": "math.rsqrt",
    "linalg.add": "linalg.sub",
    "tosa.add": "tosa.sub",
    "tosa.sub": "tosa.add",
    "tosa.exp": "tosa.sigmoid",
    "tosa.sigmoid": "tosa.tanh",
    "tosa.rsqrt": "tosa.reciprocal",
    "tosa.reciprocal": "tosa.rsqrt",
    "tosa.reduce_sum": "tosa.reduce_max",
    "tosa.reduce_max": "tosa.reduce_min",
}
NARROWER = {"f64": "f32", "f32": "f16", "i64": "i16", "i32": "i8"}


def narrowed(found: re.Match[str]) -> str:
    name, computation, wide = found.groups()
    down, up = ("truncf", "extf") if wide[0] == "f" else ("trunci", "extsi")
    stem, narrow = f"%m{name[1:]}", NARROWER[wide]
    return (
        f"{stem}_w = {computation} : {wide}\n"
        f"{stem}_n = arith.{down} {stem}_w : {wide} to {narrow}\n"
        f"{name} = arith.{up} {stem}_n : {narrow} to {wide}"
    )


def truncated(found: re.Match[str]) -> str:
    name, operand = found.groups()
    stem = f"%m{name[1:]}"
    return (
        f"{stem}_b = arith.bitcast {operand} : f32 to i32\n"
        f"{stem}_s = arith.constant 16 : i32\n"
        f"{stem}_h = arith.shrui {stem}_b, {stem}_s : i32\n"
        f"{stem}_n = arith.trunci {stem}_h : i32 to i16\n"
        f"{name} = arith.bitcast {stem}_n : i16 to bf16"
    )


def last_two_swapped(found: re.Match[str]) -> str:
    items = found[0].split(", ")
    return ", ".join([*items[:-2], items[-1], items[-2]])


INTEGER = r"(?<=constant )\d+(?= : (?:index|i\d\d))|(?<= to )\d+(?= [{s])|(?<=dense<)\d+(?=>)"
REAL = r"(?:(?<=constant )|(?<=dense<))-?\d+\.\d*(?:[eE][-+]?\d+)?"
RULES: list[tuple[str, str, Callable[[re.Match[str]], str]]] = [
    (
        "operator",
        "|".join(rf"{re.escape(op)}\b" for op in OTHER_OPERATOR),
        lambda m: OTHER_OPERATOR[m[0]],
    ),
    (
        "operator",
        r"(?:(?<=subf )|(?<=divf )|(?<=subi )|(?<=tosa.sub ))%\w+, %\w+",
        last_two_swapped,
    ),
    ("constant", INTEGER, lambda m: str(int(m[0]) + 1)),
    ("constant", INTEGER, lambda m: str(int(m[0]) - 1)),
    ("constant", REAL, lambda m: f"{float(m[0]) * 1.125 or 1.0:e}"),
    ("constant", r"(?:(?<=constant )|(?<=dense<))0x[7F][FC][08]0+", lambda m: "0.0"),
    ("index", r"(?<=linalg.index )\d", lambda m: str(abs(int(m[0]) - 1))),
    ("index", r"(?<=-> \()\w+(?:, \w+)+(?=\)>)", last_two_swapped),
    ("index", r"(?:(?<=permutation = \[)|(?<=array<i32: ))\d(?:, \d)+", last_two_swapped),
    ("index", r"(?<=[0-9], )(?:0|32)(?=\] \[\d+, )", lambda m: str(abs(int(m[0]) - 1))),
    ("predicate", r"(?<=cmp[if] )([ous][lg])([te])\b", lambda m: m[1] + "te"[m[2] == "t"]),
    ("predicate", r"(?<=cmp[if] )([ous])([lg])", lambda m: m[1] + "lg"[m[2] == "l"]),
    ("predicate", r"tosa\.greater_equal\b", lambda m: "tosa.greater"),
    ("cast", r"(%\w+) = ((?:arith|math)\.\w+ %[^:\n]*) : ([fi](?:32|64))$", narrowed),
    ("cast", r"(%\w+) = arith\.truncf (%\w+) : f32 to bf16", truncated),
]


def mutants_of(text: str) -> Iterator[tuple[str, int, str]]:
    """Each one's kind, line and text."""
    for kind, pattern, change in RULES:
        for found in re.finditer(pattern, text, re.MULTILINE):
            before, after = text[: found.start()], text[found.end() :]
            if "//" not in before.rpartition("\n")[2] and change(found) != found[0]:
                yield kind, before.count("\n") + 1, before + change(found) + after
