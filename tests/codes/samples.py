"""Populations whose groups differ in known ways, and a probe that is not the product's."""

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict, cross_val_score


def people(n, seed=0, differ="mean"):
    """Return X, y, sex and another target. The groups differ in the first two of six columns."""
    rng = np.random.default_rng(seed)
    female, X = rng.random(n) < 0.45, rng.standard_normal((n, 6))
    y = X[:, 2] + 0.5 * X[:, 0] + 0.6 * female + 0.3 * rng.standard_normal(n)
    if differ == "mean":
        X[:, :2] += female[:, None] * [2.0, 1.0]
    if differ == "spread":
        X[:, :2] *= 1 + female[:, None]
    if differ == "skew":
        X[female, 0] = rng.exponential(size=female.sum()) - 1
    if differ == "levels":
        X = (X + female[:, None] * [1.5, 1, 0, 0, 0, 0] > 0.3) * 1.0
    other = X[:, 3] - X[:, 4]
    sex = pd.Series(np.where(female, "female", "male"), name="sex")
    return pd.DataFrame(X, columns=list("abcdef")), pd.Series(y), sex, other


def gap(code, group):
    """Return the largest parity gap that boosting reaches between two groups."""
    group = pd.factorize(group)[0]
    probe = HistGradientBoostingClassifier(max_iter=40, early_stopping=False)
    guess = cross_val_predict(probe, code, group, cv=2, method="predict_proba")[:, 1]
    return ks_2samp(guess[group == 0], guess[group == 1], method="asymp").statistic


def variation(code, group):
    """Return the total variation between two groups' discrete codes."""
    cells = np.unique(code, axis=0, return_inverse=True)[1].ravel()
    return (
        pd.crosstab(cells, np.asarray(group), normalize="columns").diff(axis=1).abs().sum().max()
        / 2
    )


def r2(code, target):
    return cross_val_score(LinearRegression(), code, target, cv=2).mean()
