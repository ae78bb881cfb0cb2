"""Reads from PTX's `.loc` directives through which calls an inlined instruction was reached."""

import re
from typing import NamedTuple

_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"(.*?)"', re.MULTILINE)
_LOCATION = re.compile(r"\s*\.loc\s+(\d+)\s+(\d+)\s+(\d+)(?:.*inlined_at\s+(\d+)\s+(\d+)\s+(\d+))?")


class Place(NamedTuple):
    file: str
    line: int
    column: int


def calls_to(ptx: str, ptx_line: int) -> list[Place]:
    """From the kernel's line to the innermost function's. Empty without line information."""
    files = dict(_FILE.findall(ptx))

    def place(file: str, line: str, column: str) -> Place:
        return Place(files.get(file, ""), int(line), int(column))

    # A directive names only its caller, whose own callers are in that place's latest directive.
    chains: dict[Place, list[Place]] = {}
    chain: list[Place] = []
    is_in_asm = False  # where Triton's lines are made up
    for text in ptx.split("\n")[:ptx_line]:
        if "// begin inline asm" in text or "// end inline asm" in text:
            is_in_asm = "// begin" in text
        if is_in_asm or not (found := _LOCATION.match(text)):
            continue
        own, callers = place(*found.groups()[:3]), []
        if found[4]:
            caller = place(*found.groups()[3:])
            callers = chains.get(caller, [caller])
        chains[own] = [*callers, own]
        chain = [each for each in chains[own] if each.line] or chain
    return chain
