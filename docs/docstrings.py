"""A Sphinx extension for two kinds of docstring that autodoc gets wrong, and for long unions."""

import re
import sys

from sphinx.pycode import ModuleAnalyzer

_HIDDEN_COLON = "\ue000"
_EVENTS = re.compile(r"[~\w.]*MessageStarted( \| [~\w.]+)+\.Failed")


def find_an_alias_docstring(app, what, name, value, options, lines):
    """It is in the private module that defines the alias, and not the one that exports it."""
    name = name.rpartition(".")[2]
    for module in [module for module in sys.modules if module.startswith("streamparse.")]:
        if what == "data" and vars(sys.modules[module]).get(name) is value:
            lines[:] = ModuleAnalyzer.for_module(module).find_attr_docs().get(("", name), lines)


def hide_colons(app, what, name, value, options, lines):
    """In a field's first line, napoleon takes all that comes before a colon for a type."""
    if what in ("data", "attribute", "property") and lines:
        lines[0] = lines[0].replace(":", _HIDDEN_COLON)


def show_colons(app, what, name, value, options, lines):
    lines[:] = [line.replace(_HIDDEN_COLON, ":") for line in lines]


def name_the_unions(app, what, name, value, options, signature, returns):
    """Or every signature would list the eighteen kinds of event."""
    return tuple(text and _EVENTS.sub("~streamparse.Event", text) for text in (signature, returns))


def setup(app):
    app.connect("autodoc-process-signature", name_the_unions)
    for priority, step in (300, find_an_alias_docstring), (400, hide_colons), (600, show_colons):
        app.connect("autodoc-process-docstring", step, priority)  # napoleon's is 500
