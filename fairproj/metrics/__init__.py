"""Fairness metrics and scorers for any model. Importing them does not load torch."""

from fairproj.metrics._correlation import max_abs_correlation, prediction_correlations
from fairproj.metrics._distribution import distribution_gap
from fairproj.metrics._leakage import leakage
from fairproj.metrics._rates import (
    demographic_parity_gap,
    equal_opportunity_gap,
    equalized_accuracy_score,
    equalized_odds_gap,
    impact_ratio,
)
from fairproj.metrics._scorer import fairness_scorer

__all__ = [
    "demographic_parity_gap",
    "distribution_gap",
    "equal_opportunity_gap",
    "equalized_accuracy_score",
    "equalized_odds_gap",
    "fairness_scorer",
    "impact_ratio",
    "leakage",
    "max_abs_correlation",
    "prediction_correlations",
]
