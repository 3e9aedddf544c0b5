"""Which point of one specimen is which point of another, going by their labels."""

import re
import warnings
from collections import Counter

from fairproj.io._specimen import Specimen

_REMEDY = "Correct the labels, or pass by_label=False if all files list the points in one order."


def order_like(specimen: Specimen, first: Specimen) -> list[int]:
    """Return the indices that put a specimen's points in the order of the first's."""
    own, wanted = _keys(specimen), _keys(first)
    if own == wanted:
        return list(range(len(own)))
    if extra := Counter(own) - Counter(wanted):
        assert specimen.labels is not None
        label = specimen.labels[own.index(next(iter(extra)))]
        raise ValueError(
            f"{specimen} has a point labelled {label!r:.80}, with no counterpart in {first}. "
            + _REMEDY
        )
    index = {key: i for i, key in enumerate(own)}
    if len(index) < len(own):
        raise ValueError(
            f"{specimen} has its labels in another order than {first}, and some repeat, so its "
            f"points cannot be paired by label. {_REMEDY}"
        )
    if all(key.isdecimal() for key in own):
        # Slicer numbers points as they are placed, and users drag them into the right order.
        warnings.warn(
            f"{specimen} lists its numbered points in another order than {first}, and they are "
            "paired by number. Pass by_label=False if the order of the rows is the right one.",
            stacklevel=4,
        )
    return [index[key] for key in wanted]


def _keys(specimen: Specimen) -> list[str]:
    labels = [label.casefold() for label in specimen.labels or ()]
    if not any(labels):
        return [str(number + 1) for number in range(len(labels))]
    # Slicer's own labels are "<name of the list>-<number>", and lists are named after specimens.
    numbered = [match for label in labels if (match := re.fullmatch(r"(.*[-_])?(\d+)", label))]
    if len(numbered) == len(labels) and len({match[1] for match in numbered}) == 1:
        return [match[2].lstrip("0") or "0" for match in numbered]
    return labels
