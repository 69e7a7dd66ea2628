"""Sphinx builds the manual, and the reference from the installed package's docstrings."""

from typing import Any

import gramfit

project = "gramfit"
release = gramfit.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
smartquotes = False
default_role = "literal"
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": "tuple,BaseException"}
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]


def _is_foreign(app: Any, kind: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    """scikit-learn documents its own methods, and a named tuple's docstring lists its fields."""
    return (
        skip
        or (getattr(member, "__module__", None) or "").startswith("sklearn")
        or type(member).__name__ == "_tuplegetter"
    )


def _signature(app: Any, kind: str, name: str, member: Any, *rest: Any) -> tuple[str, None] | None:
    """Calls make the results, so only the estimators show a constructor."""
    return ("", None) if kind == "class" and not hasattr(member, "get_params") else None


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", _is_foreign)
    app.connect("autodoc-process-signature", _signature)
