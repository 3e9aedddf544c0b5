"""The attributes that a limit says are known by probabilities, and what the audit says of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fairproj._data.mixtures import name_mixture, read_probabilities
from fairproj.audit._groupings import Grouping
from fairproj.audit._sample import Sample
from fairproj.limits import Limit


def find_mixtures(sample: Sample, limits: Sequence[Limit]) -> list[Grouping]:
    """Return a grouping for each set of `probabilities` that is among the audited attributes."""
    frame, found = sample.attributes.frame, []
    for names in dict.fromkeys(tuple(limit.probabilities or ()) for limit in limits):
        if names and set(names) <= set(frame):
            probabilities = read_probabilities(frame[list(names)])
            codes = np.where(probabilities.any(1), 0, -1)
            found.append(Grouping((name_mixture(names),), codes, list(names), probabilities))
    return found


def without_mixtures(sample: Sample, mixtures: Sequence[Grouping]) -> Sample:
    """Return the sample with only the attributes that are known."""
    given, names = sample.attributes, list({name for own in mixtures for name in own.names})
    kept = ~np.isin(given.owners, names)
    attributes = replace(
        given,
        kinds={name: kind for name, kind in given.kinds.items() if name not in names},
        values=given.values[:, kept],
        columns=np.compress(kept, given.columns).tolist(),
        owners=np.compress(kept, given.owners).tolist(),
        frame=given.frame.drop(columns=names),
    )
    return replace(sample, attributes=attributes)


def with_mixtures(sample: Sample, mixtures: Sequence[Grouping]) -> Sample:
    """Add each as one continuous attribute, with a column for each group's probability."""
    attributes = sample.attributes
    for own in mixtures:
        assert own.probabilities is not None
        values = np.where(own.codes[:, None] < 0, np.nan, own.probabilities)
        attributes = replace(
            attributes,
            kinds=attributes.kinds | {own.attribute: "continuous"},
            values=np.hstack([attributes.values, values]),
            columns=[*attributes.columns, *own.names],
            owners=attributes.owners + [own.attribute] * len(own.names),
            frame=attributes.frame.assign(**{own.attribute: values[:, 0]}),
        )
    return replace(sample, attributes=attributes)


def write_assumptions(mixtures: Sequence[Grouping]) -> Iterator[str]:
    for own in mixtures:
        yield (
            f"{own.attribute} is known only by probabilities, so its groups' counts, rates and "
            "means are estimates. They assume that the probabilities are calibrated, and that "
            "within a true group they are unrelated to the prediction and to y. That fails if the "
            "model uses what the probabilities were estimated from, such as the address. The "
            "reported correlations are with the probabilities, and are smaller than those with the "
            "true groups."
        )
