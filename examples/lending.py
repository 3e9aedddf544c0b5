"""
Lending under the four-fifths rule
==================================

Approve three applicants in ten, and write the page that shows the rule on new applicants.

The applicants are simulated. Run it as ``python examples/lending.py``, with the ``plot`` extra.
"""

from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from fairproj import FairClassifier
from fairproj.audit import audit
from fairproj.datasets import make_applicants
from fairproj.limits import ImpactRatio

ATTRIBUTES = ["sex", "race"]
LIMITS = [ImpactRatio(0.8)]
APPROVED = 0.3


def main(n_past=6000, n_new=24_000, folder=Path("output")):
    past, repaid_past = make_applicants(n_past, random_state=0)
    new, repaid_new = make_applicants(n_new, random_state=1)

    # The lender's own model. It never sees sex or race, but occupation and district are proxies.
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["housing", "occupation", "district"]),
        remainder="passthrough",
    )
    model = make_pipeline(encoder, HistGradientBoostingClassifier(max_depth=3, random_state=0))
    model.fit(past.drop(columns=ATTRIBUTES), repaid_past)

    # The same model, held to the rule at the lender's cut-off. It needs no attributes to predict.
    fair = FairClassifier(
        model, limits=LIMITS, selection_rate=APPROVED, sensitive_columns=ATTRIBUTES, random_state=0
    ).fit(past, repaid_past)
    print(fair.limits_[["attribute", "bound", "achieved", "lower", "upper", "met"]].round(3))

    # Both are audited on new applicants. It takes many to show a ratio that is close to its bound.
    X, attributes = new.drop(columns=ATTRIBUTES), new[ATTRIBUTES]
    reports = {
        "unconstrained": audit(
            model,
            X,
            repaid_new,
            sensitive_features=attributes,
            limits=LIMITS,
            selection_rate=APPROVED,
        ),
        "fair": audit(fair, X, repaid_new, sensitive_features=attributes),
    }
    folder.mkdir(exist_ok=True)
    for name, report in reports.items():
        report.to_html(page := folder / f"lending-{name}.html")
        accuracy = report.to_frame().query("metric == 'accuracy'")["estimate"].item()
        print(f"\nThe {name} model has an accuracy of {accuracy:.3f}. Its page is {page}.")
        print(report.verdicts[["attribute", "verdict", "achieved", "lower", "upper"]].round(3))
    draw(reports).savefig(folder / "lending.png", dpi=110)
    return reports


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
