"""
Dropping a column is not enough
===============================

Predict the progression of diabetes without leaning on age or sex.

Run it as ``./run quickstart``. With the ``plot`` extra it also draws the predictions.
"""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairproj import ProjectionFairRegressor
from fairproj.metrics import prediction_correlations

frame, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
attributes = ["age", "sex"]

ordinary = make_pipeline(StandardScaler(), RidgeCV())
fair = ProjectionFairRegressor(sensitive_columns=attributes, random_state=0)

# Dropping the columns is not enough: blood pressure and cholesterol give them away.
models = {
    "ridge, columns dropped": (ordinary, frame.drop(columns=attributes)),
    "fairproj": (fair, frame),
}
results, predictions = {}, {}
for name, (model, X) in models.items():
    held_out = cross_val_predict(model, X, y, cv=KFold(5, shuffle=True, random_state=0))
    predictions[name] = held_out
    r = prediction_correlations(y, held_out, sensitive_features=frame[attributes])
    results[name] = {"R2": r2_score(y, held_out), **r.add_prefix("r with ")}

print("On held-out rows:")
print(pd.DataFrame(results).T.round(3))

print("\nHow patients at 200 differ from those at 100, at the same age and sex:")
print(fair.fit(frame, y).effect(100, 200, per="target").round(2).to_string())

if find_spec("matplotlib"):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(ncols=2, sharey=True, figsize=(8, 3.4), layout="constrained")
    ends = [frame["age"].min(), frame["age"].max()]
    for ax, (name, held_out) in zip(axes, predictions.items(), strict=True):
        ax.plot(frame["age"], held_out, ".", color="0.7")
        ax.plot(ends, np.polyval(np.polyfit(frame["age"], held_out, 1), ends), linewidth=3)
        ax.set(title=f"{name}: r = {results[name]['r with age']:.2f}", xlabel="Age")
    axes[0].set_ylabel("Held-out prediction")
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/quickstart.png")
    print("\nThe figure is output/quickstart.png.")
