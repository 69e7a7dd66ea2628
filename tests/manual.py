"""Runs the Python in a page of the manual. A `text` block shows what the block before it prints.

`python tests/manual.py` writes each page's output into it, and draws its pictures again.
"""

import contextlib
import io
import re

from samples import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^(```python\n(.*?)^```\n)(?:\n```text\n.*?^```\n)?", re.M | re.S)


def with_output(page):
    """The page's text, with what its code prints now. Pictures go to the working directory."""
    variables = {}

    def run(example):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(example[2], page.name, "exec"), variables)
        output = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
        return f"{example[1]}\n```text\n{output}```\n" if output else example[1]

    return EXAMPLE.sub(run, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    with contextlib.chdir(ROOT / "docs/pictures"):
        for page in PAGES:
            page.write_text(with_output(page), encoding="utf-8")
