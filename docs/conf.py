"""Builds the manual: `sphinx-build -W docs build/docs`."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent))

project = "streamparse"
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinxarg.ext",
    "docstrings",
]
html_theme = "furo"
html_title = project
html_show_copyright = False

default_role = "py:obj"  # so that `name` in a docstring is a link, if there is such a name
python_maximum_signature_line_length = 88  # a longer one gets a line for each parameter
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    "inherited-members": "object, Struct, BaseException, tuple",
    "exclude-members": "__init__, __new__",
}
