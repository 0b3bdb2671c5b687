"""Sphinx's settings for the manual. `make docs` builds it."""

project = html_title = "tinygrad_hw"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False

myst_heading_anchors = 3
default_role = "code"  # Docstrings mark code as Markdown does.
add_module_names = False
autodoc_default_options = {"members": True}
autodoc_preserve_defaults = True
