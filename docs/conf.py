"""The manual's configuration. `./run docs` builds it."""

from typing import Any

project = html_title = "fairproj"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "py:obj"
autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator,BaseException"}
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False
strip_signature_backslash = True  # or fitted attributes lose their last underscore


def skip_plumbing(app: Any, what: str, name: str, member: Any, *_: Any) -> bool | None:
    """Leave out scikit-learn's own methods, and fields that the docstrings describe."""
    is_ours = callable(member) and str(getattr(member, "__module__", "")).startswith("fairproj")
    return None if is_ours else True


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", skip_plumbing)
