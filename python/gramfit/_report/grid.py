"""Rows of cells as a table, in each format. A cell is always text, whatever it holds.

`sides` has "<" or ">" for each column. The first row is the heading.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from gramfit._report.text import width

Rows = Sequence[Sequence[str]]

_LATEX = {mark: "\\" + mark for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    # After a line break, LaTeX would read these as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_MARKDOWN = re.compile(r"[\\`*_\[\]|~!#$]|(?<=:)/(?=/)|(?<=www)\.|@")


def aligned(rows: Rows, sides: str) -> list[str]:
    columns = []
    for cells, side in zip(zip(*rows, strict=True), sides, strict=True):
        sizes = list(map(width, cells))
        most, pad = max(sizes), str.ljust if side == "<" else str.rjust
        columns.append([pad(c, len(c) + most - size) for c, size in zip(cells, sizes, strict=True)])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]


def html(rows: Rows, sides: str, title: str = "", notes: Sequence[str] = ()) -> str:
    from html import escape

    def row(cells: Sequence[str], tag: str) -> str:
        styles = ("left" if side == "<" else "right" for side in sides)
        pairs = zip(styles, map(escape, cells), strict=True)
        return (
            "<tr>"
            + "".join(f'<{tag} style="text-align:{s}">{c}</{tag}>' for s, c in pairs)
            + "</tr>"
        )

    # The classes keep MathJax from reading dollar signs in names as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        + (f"<p><b>{escape(title)}</b></p>" if title else "")
        + f"<table><thead>{row(rows[0], 'th')}</thead><tbody>"
        + "".join(row(cells, "td") for cells in rows[1:])
        + f"</tbody></table><p>{'<br>'.join(map(escape, notes))}</p></div>"
    )


def latex(sections: Sequence[Rows], sides: str, notes: Sequence[str]) -> str:
    """A rule parts the sections. It needs no package."""

    def escaped(text: str) -> str:
        return re.sub(r"-(?=-)", "-{}", "".join(_LATEX.get(mark, mark) for mark in text))

    lines = [r"\begin{tabular}{" + sides.replace("<", "l").replace(">", "r") + "}", r"\hline"]
    for rows in sections:
        lines += [" & ".join(map(escaped, cells)) + r" \\" for cells in rows] + [r"\hline"]
    lines += [rf"\multicolumn{{{len(sides)}}}{{l}}{{{escaped(note)}}} \\" for note in notes]
    return "\n".join([*lines, r"\end{tabular}"])


def markdown(rows: Rows, sides: str, notes: Sequence[str]) -> str:
    from html import escape

    def escaped(text: str) -> str:
        return escape(_MARKDOWN.sub(r"\\\g<0>", text), quote=False)

    rule = [":--" if side == "<" else "--:" for side in sides]
    heading, *body = ([*map(escaped, cells)] for cells in rows)
    lines = [f"| {' | '.join(cells)} |" for cells in (heading, rule, *body)]
    return "\n\n".join(["\n".join(lines), *map(escaped, notes)])
