"""The class that is meant when none is named, and a warning where that is likely a mistake."""

import re
import warnings
from typing import Any

import pandas as pd

from fairproj.exceptions import FairnessWarning

# These sort after "accepted", "approved" and "hired", and so would be favoured by default.
_REFUSAL = re.compile(
    r"(?i)^\s*(declin|den[iy]|refus|reject|(not?|un)[ _-]?(accept|admit|approv|grant|hire|success))"
)
# These sort after "case", "autism" and "disease".
_CONTROL = re.compile(r"(?i)^\s*(controls?|ctrl|hc|healthy|normal|unaffected)\b")


def highest_class(y: pd.Series) -> Any:
    """Return an ordered categorical's last class, if sorting the labels would put another last."""
    if not (isinstance(y.dtype, pd.CategoricalDtype) and y.cat.ordered):
        return None
    present = y.cat.remove_unused_categories().cat.categories.tolist()
    return None if present[-1] == max(present) else present[-1]


def warn_of_favoured(classes: list, highest: Any = None) -> None:
    """Warn if the later of two classes, which `pos_label=None` favours, is likely the wrong one."""
    if len(classes) != 2:
        return
    if highest is not None:
        sign = f"y is an ordered categorical that ends with {highest!r}"
    elif _REFUSAL.search(str(classes[1])):
        sign = f"The class {classes[1]!r} reads like a refusal"
    else:
        return
    warnings.warn(
        f"{sign}, but {classes[1]!r} is taken as the favourable class, because labels are sorted "
        "as in scikit-learn. Set pos_label to the class whose rates should be compared.",
        FairnessWarning,
        stacklevel=4,
    )


def default_class(classes: list, highest: Any) -> Any:
    """Return the class that an effect is about if no `label` is given. None is the last."""
    if highest is not None:
        message = (
            f"This result is for the class {highest!r}, the last category of the ordered y, and "
            f"not for {classes[-1]!r}, the last of the sorted classes_. Pass label={highest!r} to "
            "confirm that, or name another class."
        )
    elif _CONTROL.search(str(classes[-1])):
        message = (
            f"This result is for the class {classes[-1]!r}, the last of the sorted classes_, so it "
            "has the opposite sign to cases minus controls. Pass the class that you mean as label."
        )
    else:
        return None
    warnings.warn(message, FairnessWarning, stacklevel=4)
    return highest
