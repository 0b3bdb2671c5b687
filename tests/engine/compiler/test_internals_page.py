"""docs/compiler-internals.md lists the real passes, and shows what the printers really print."""

import re
import runpy
from pathlib import Path

from tinygrad_hw.compiler import pipeline
from tinygrad_hw.compiler.codegen import native

PAGE = (Path(__file__).parents[3] / "docs" / "compiler-internals.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def test_the_table_has_every_pass_in_order():
    listed = re.findall(r"^\| `([a-z_]+)` \|", PAGE, re.MULTILINE)
    assert listed == list(pipeline.passes(native.host()))


def test_each_printout_is_real(monkeypatch, capsys, tmp_path):
    """The passes plan for the page's processor, whatever this one is."""
    haswell = native.Target("x86_64-unknown-linux-gnu", "haswell", "+avx,+avx2", cores=2)
    monkeypatch.setattr(pipeline, "passes", lambda _, passes=pipeline.passes: passes(haswell))
    script = tmp_path / "examples.py"
    script.write_text("\n".join(blocks("python")), encoding="utf-8")
    runpy.run_path(str(script), run_name="__main__")
    printed, shown = capsys.readouterr().out, blocks("(?:text|llvm)")
    assert shown and [block for block in shown if block not in printed] == []
