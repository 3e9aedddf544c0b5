"""Approve three applicants in ten under the four-fifths rule, and write the page that shows it.

The applicants are simulated. Run it as `python examples/lending.py`.
"""

from pathlib import Path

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


def main(n_past=6000, n_new=24_000, folder=Path()):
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
    for name, report in reports.items():
        report.to_html(page := folder / f"lending-{name}.html")
        accuracy = report.to_frame().query("metric == 'accuracy'")["estimate"].item()
        print(f"\nThe {name} model has an accuracy of {accuracy:.3f}. Its page is {page}.")
        print(report.verdicts[["attribute", "verdict", "achieved", "lower", "upper"]].round(3))
    return reports


if __name__ == "__main__":
    main()
