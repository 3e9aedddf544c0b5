"""
A code for another team
=======================

A lender's marketing team wants to find high earners. Hand it a code, and not the applicants' data.

Whatever model that team trains, for whatever target, it cannot select men much more often than
women. The applicants are simulated. Run it as ``python examples/shared_code.py``, with the ``plot``
extra.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from fairproj import FairTransformer
from fairproj.datasets import make_applicants
from fairproj.limits import Leakage

LIMIT = Leakage(0.1, confidence=0.9)
COLORS = {"female": "#d55e00", "male": "#0072b2"}


def main(n_applicants: int = 40_000) -> pd.DataFrame:
    frame, repaid = make_applicants(n_applicants, random_state=0)
    sex, earns_well = frame["sex"], frame["income"] > frame["income"].median()
    X = frame.drop(columns=["sex", "race", "income"])
    X = X.astype(dict.fromkeys(["housing", "occupation", "district"], "category"))
    ours, theirs, new = np.split(np.arange(len(X)), [len(X) // 2, 3 * len(X) // 4])

    # We fit the code for our own target. The other team's plays no part.
    encoder = FairTransformer(limits=LIMIT, random_state=0).set_output(transform="pandas")
    encoder.fit(X.iloc[ours], repaid.iloc[ours], sensitive_features=sex.iloc[ours])
    print(encoder.limits_[["limit", "attribute", "upper", "met"]].round(3), end="\n\n")

    def train_and_score(data: pd.DataFrame, target: pd.Series) -> pd.Series:
        model = HistGradientBoostingClassifier(max_depth=3, random_state=0)
        model.fit(data.iloc[theirs], target.iloc[theirs])
        return pd.Series(model.predict_proba(data.iloc[new])[:, 1], new)

    scores, results = {}, {}
    for name, data in {"the data": X, "the code": encoder.transform(X)}.items():
        earning = train_and_score(data, earns_well)
        scores[name] = earning, train_and_score(data, sex == "female")
        selected = (earning > 0.5).groupby(sex).mean().add_suffix(" selected")
        results[name] = {"AUC": roc_auc_score(earns_well.iloc[new], earning), **selected}
    print((table := pd.DataFrame(results).T).round(3))

    Path("output").mkdir(exist_ok=True)
    draw(scores, sex).savefig("output/shared_code.png", dpi=100)
    return table


def draw(scores: dict, sex: pd.Series) -> plt.Figure:
    """Draw each group's scores, from the team's model and from one that tries to guess sex."""
    figure, axes = plt.subplots(2, 2, sharex=True, figsize=(8, 4.2), layout="constrained")
    labels = ["The team's model: chance of a high income", "A probe: chance of being a woman"]
    for row, (name, pair) in zip(axes, scores.items(), strict=True):
        for ax, own, label in zip(row, pair, labels, strict=True):
            for group, values in own.groupby(sex):
                style = {"color": COLORS[group], "alpha": 0.5, "label": group}
                ax.hist(values, np.linspace(0, 1, 21), density=True, **style)
            ax.set(yticks=[], xlabel=label, ylabel=f"From {name}")
            ax.spines[["left", "top", "right"]].set_visible(False)
            ax.label_outer()
    axes[1, 1].legend(frameon=False)
    return figure


if __name__ == "__main__":
    main()
