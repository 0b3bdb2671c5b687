"""Sphinx's settings for the manual. `make docs` builds it."""

import functools
import inspect

from numpy.typing import ArrayLike, DTypeLike
from sphinx.util.typing import stringify_annotation

import tinygrad_hw as tg
from tinygrad_hw.core.primitive import Primitive

project = html_title = "tinygrad_hw"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
html_static_path = ["manual.css"]
html_css_files = ["manual.css"]

myst_heading_anchors = 3
smartquotes_action = "D"  # Dashes only: a docstring's "mean" is a Python string, with straight quotes.
default_role = "code"  # Docstrings mark code as Markdown does.
add_module_names = False
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 160
autodoc_default_options = {"members": True}
autodoc_member_order = "groupwise"
autodoc_preserve_defaults = True
napoleon_use_ivar = True  # Otherwise an attribute that a docstring lists would be described twice.


def as_function(op):
    @functools.wraps(op)
    def function(*args, **kwargs):
        return op(*args, **kwargs)

    function.__signature__ = inspect.signature(op)
    return function


# Ops such as `tg.exp` are callable objects, which autodoc would take for data and leave out.
for module in (tg, tg.nn.functional):
    for name, op in inspect.getmembers(module, lambda member: isinstance(member, Primitive)):
        setattr(module, name, as_function(op))


def drop_field_numbers(app, what, name, member, options, lines):
    """Python documents each field of a named tuple as "Alias for field number 0" and so on."""
    if lines and lines[0].startswith("Alias for field number"):
        lines.clear()


def name_aliases(app, what, name, member, options, parameters, result):
    """Autodoc spells NumPy's aliases out as long unions of private types."""
    if parameters is None:
        return None
    for alias, union in {"ArrayLike": ArrayLike, "DTypeLike": DTypeLike}.items():
        parameters = parameters.replace(stringify_annotation(union, "smart"), alias)
    return parameters, result


def setup(app):
    app.connect("autodoc-process-signature", name_aliases)
    app.connect("autodoc-process-docstring", drop_field_numbers)
