"""Measurements as Markdown tables."""

from collections.abc import Mapping

from tabulate import tabulate

Table = Mapping[str, Mapping[str, float]]
"""Figures by name, for each of several runs."""


def markdown(table: Table) -> str:
    """Runs go across and figures down, or the other way if that is narrower."""
    names = dict.fromkeys(name for figures in table.values() for name in figures)
    if len(names) < len(table):
        return _grid(table)
    return _grid({name: {run: table[run][name] for run in table if name in table[run]} for name in names})


def _grid(rows: Table) -> str:
    columns = list(dict.fromkeys(column for cells in rows.values() for column in cells))
    lines = [[row, *(_number(cells[c]) if c in cells else "" for c in columns)] for row, cells in rows.items()]
    align = ["left", *["right"] * len(columns)]
    return tabulate(lines, ["", *columns], tablefmt="pipe", disable_numparse=True, colalign=align)


def _number(value: float) -> str:
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 99.95 else f"{value:#.3g}" if value else "0"
