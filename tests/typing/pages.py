"""Writes the Python examples of each page as a script for mypy: `python tests/typing/pages.py FOLDER`.

The prose becomes blank lines, so a line number in an error is that of the page.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)

# Examples are written without annotations, and some use libraries that have none.
SETTINGS = (
    "# mypy: allow-untyped-defs, allow-untyped-calls, allow-subclassing-any, "
    "disable-error-code=import-untyped"
)


def script(page):
    text = page.read_text(encoding="utf-8")
    code = SETTINGS
    for example in EXAMPLE.finditer(text):
        lines_above = text.count("\n", 0, example.start(1))
        code += "\n" * (lines_above - code.count("\n")) + example[1]
    return code


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        (folder / f"{page.stem}_md.py").write_text(script(page), encoding="utf-8")
