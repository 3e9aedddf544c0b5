"""The manual's configuration. `./run docs` builds it."""

from typing import Any

project = html_title = "fairproj"
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "py:obj"
autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator,BaseException"}
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False
strip_signature_backslash = True  # or fitted attributes lose their last underscore
# The build runs the examples, unless it is given `-D plot_gallery=0`. The tests run them too.
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": ".",
    "ignore_pattern": "dask_search",  # It has no picture, and scale.md shows it.
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
    "show_signature": False,
}


def skip_plumbing(app: Any, what: str, name: str, member: Any, *_: Any) -> bool | None:
    """Leave out scikit-learn's own methods, and fields that the docstrings describe."""
    is_ours = callable(member) and str(getattr(member, "__module__", "")).startswith("fairproj")
    return None if is_ours else True


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", skip_plumbing)
