"""
Lending under the four-fifths rule
==================================

Approve three applicants in ten with one monotone model, give the reasons for each refusal, and
write the page that shows the rule on new applicants.

The applicants are simulated. Run it as ``python examples/lending.py``, with the ``examples`` extra.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import shap
from lightgbm import LGBMClassifier

from fairproj import FairClassifier
from fairproj.audit import audit
from fairproj.datasets import make_applicants
from fairproj.limits import ImpactRatio

ATTRIBUTES = ["sex", "race"]
LIMITS = [ImpactRatio(0.8)]
APPROVED = 0.3
# More income may never hurt an applicant, and more debt may never help.
DIRECTIONS = {"income": 1, "credit_score": 1, "years_employed": 1, "debt_to_income": -1}


def main(n_past=6000, n_new=24_000, folder=Path("output")):
    X_past, attributes_past, repaid_past = load(n_past, seed=0)
    X, attributes, repaid = load(n_new, seed=1)

    # The lender's own model. It never sees sex or race, but occupation and district are proxies.
    monotone = [DIRECTIONS.get(name, 0) for name in X]
    model = LGBMClassifier(num_leaves=8, monotone_constraints=monotone, verbose=-1, n_jobs=1)
    model.fit(X_past, repaid_past)

    # With refit=True the result is one more LightGBM model, and a threshold on its probability.
    fair = FairClassifier(model, limits=LIMITS, selection_rate=APPROVED, refit=True, random_state=0)
    fair.fit(X_past, repaid_past, sensitive_features=attributes_past)
    print(fair.limits_[["attribute", "bound", "achieved", "lower", "upper", "met"]].round(3))
    print(f"Deploy estimator_, and approve above a probability of {fair.threshold_:.3f}.")

    folder.mkdir(exist_ok=True)
    reasons = find_reasons(fair.estimator_, X[fair.predict(X) == 0])
    reasons.to_csv(folder / "refusals.csv")
    print(f"\nThe reasons for the first refusals:\n{reasons.head()}")

    # Both are audited on new applicants. It takes many to show a ratio that is close to its bound.
    given = {"sensitive_features": attributes, "limits": LIMITS}
    reports = {
        "unconstrained": audit(model, X, repaid, selection_rate=APPROVED, **given),
        "fair": audit(fair, X, repaid, baseline=model, **given),
    }
    for name, report in reports.items():
        report.to_html(page := folder / f"lending-{name}.html")
        accuracy = report.to_frame().query("metric == 'accuracy'")["estimate"].iloc[0]
        print(f"\nThe {name} model has an accuracy of {accuracy:.3f}. Its page is {page}.")
        print(report.verdicts[["attribute", "verdict", "achieved", "lower", "upper"]].round(3))
    draw(reports).savefig(folder / "lending.png", dpi=110)
    return reports


def load(n, seed):
    frame, repaid = make_applicants(n, random_state=seed)
    frame = frame.astype({"housing": "category", "occupation": "category", "district": "category"})
    return frame.drop(columns=ATTRIBUTES), frame[ATTRIBUTES], repaid


def find_reasons(model, refused):
    """Name the two features that lowered each applicant's score the most."""
    effects = pd.DataFrame(shap.TreeExplainer(model)(refused).values, refused.index, list(refused))
    first = effects.idxmin(axis=1)
    others = effects.mask(first.to_numpy()[:, None] == effects.columns.to_numpy())
    second = others.idxmin(axis=1).where(others.min(axis=1) < 0)
    return pd.DataFrame({"first reason": first, "second reason": second})


def draw(reports):
    """Draw each group's approval rate, and four fifths of its attribute's highest."""
    figure, axes = plt.subplots(ncols=2, sharey=True, figsize=(8, 2.5), layout="constrained")
    titles = ["The lender's model, blind to sex and race", f"Held to {LIMITS[0]}"]
    for ax, title, report in zip(axes, titles, reports.values(), strict=True):
        for attribute in ATTRIBUTES:
            groups = report.impact[report.impact["attribute"] == attribute]
            names = groups["group"] if attribute == "sex" else "race " + groups["group"]
            floor = LIMITS[0].at_least * groups["rate"].max()
            colors = ["#d55e00" if rate < floor else "#56b4e9" for rate in groups["rate"]]
            bars = ax.bar(names, groups["rate"], color=colors)
            ax.bar_label(bars, fmt="{:.0%}", label_type="center")
            span = bars[0].get_x(), bars[-1].get_x() + bars[-1].get_width()
            line = ax.hlines(floor, *span, colors="black", linestyles="dashed", linewidth=1)
        ax.set(title=title, yticks=[])
        ax.margins(y=0.12)
        ax.spines[["left", "top", "right"]].set_visible(False)
    axes[0].set_ylabel("New applicants approved")
    axes[1].legend([line], ["four fifths of the highest rate"], frameon=False, loc="upper right")
    return figure


if __name__ == "__main__":
    main()
