import re
from importlib import import_module
from pathlib import Path

import pytest

API = (Path(__file__).parents[2] / "docs/api.rst").read_text(encoding="utf-8")


@pytest.mark.parametrize("module", re.findall(r"automodule:: (\S+)", API))
def test_every_public_name_has_an_example(module):
    module = import_module(module)
    # A class's own docstring, since inspect.getdoc would take its base's.
    texts = {name: getattr(module, name).__doc__ or "" for name in module.__all__}
    example = re.compile(r"^ *Examples\n *-+\n.*>>> ", re.DOTALL | re.MULTILINE)
    assert [name for name, text in texts.items() if not example.search(text)] == []
