"""One docstring for a paper's regressor and its classifier, from their private base."""

import re
import textwrap

_EXAMPLE = """\
Examples
--------
>>> from fairproj.datasets import make_applicants
>>> frame, repaid = make_applicants(300, random_state=0)
>>> X, y = frame[["debt_to_income", "credit_score", "occupation"]], {y}
>>> model = {name}(max_epochs=2, random_state=0)
>>> model = model.fit(X, y, sensitive_features=frame["sex"])
>>> model.predict(X).shape  # with no attributes
(300,)"""


def as_regressor(base: type) -> str:
    return _fill(base, "a number", "Regressor", 'frame["income"]')


def as_classifier(base: type) -> str:
    return _fill(base, "a class", "Classifier", "repaid")


def _fill(base: type, what: str, role: str, y: str) -> str:
    example = _EXAMPLE.format(name=base.__name__.lstrip("_") + role, y=y)
    text = str(base.__doc__).replace("{what}", what)
    return re.sub(r"( *)\{example\}", lambda found: textwrap.indent(example, found[1]), text)
