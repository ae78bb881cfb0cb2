"""Turns the benchmarks' rows into a table and a chart: python bench/report.py ROWS FOLDER"""

import math
import sys
from html import escape
from pathlib import Path
from typing import NamedTuple

LINE, AXIS, OCTAVE, OCTAVES = 20, 620, 55, 3


class Row(NamedTuple):
    section: str
    name: str
    unit: str
    ours: str
    peer: str
    theirs: str
    ratio: str


def table(rows: list[Row]) -> str:
    lines = [
        "| What | Lockstep | Peer | The peer's | Speed-up |",
        "| --- | --: | --- | --: | --: |",
    ]
    for row in rows:
        ours, theirs = (f"{float(value):.3g} {row.unit}" for value in (row.ours, row.theirs))
        cells = [f"{row.section}: {row.name}", ours, row.peer, theirs, f"{float(row.ratio):.2f}"]
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


def bar(row: Row, y: int) -> str:
    ratio = float(row.ratio)
    length = OCTAVE * max(-OCTAVES, min(OCTAVES, math.log2(ratio)))
    label = escape(f"{row.section}: {row.name}, against {row.peer}")
    return (
        f"<text x='8' y='{y + 12}'>{label}</text><rect x='{AXIS + min(length, 0):.0f}' y='{y}' "
        f"width='{abs(length):.0f}' height='15' fill='{'#1a7f37' if ratio >= 1 else '#bf5b16'}'/>"
        f"<text x='{AXIS + max(length, 0) + 5:.0f}' y='{y + 12}'>{ratio:.2f}</text>"
    )


def chart(rows: list[Row]) -> str:
    width, height = AXIS + OCTAVE * OCTAVES + 50, LINE * (len(rows) + 2)
    bars = "\n".join(bar(row, LINE * i + 30) for i, row in enumerate(rows))
    return (
        f"<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' "
        "font-family='sans-serif' font-size='12'><rect width='100%' height='100%' fill='#fff'/>\n"
        f"<text x='{AXIS}' y='18' text-anchor='middle'>slower | faster than the peer</text>\n"
        f"{bars}\n<path d='M{AXIS} 26V{height - 8}' stroke='#000'/></svg>\n"
    )


def main(rows_file: str, folder: str) -> None:
    rows = [Row(*line.split("\t")) for line in Path(rows_file).read_text().splitlines()]
    Path(folder, "speed.md").write_text(table(rows))
    Path(folder, "speed.svg").write_text(chart(rows))
    print(f"\nThe table is {folder}/speed.md, and the chart is speed.svg beside it")


if __name__ == "__main__":
    main(*sys.argv[1:])
