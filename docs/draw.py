"""Draw the manual's figures: `python docs/draw.py`."""

import runpy
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split

from fairproj import ProjectionFairClassifier, ProjectionFairRegressor
from fairproj.datasets import make_faces
from fairproj.inputs import Mesh
from fairproj.plotting import AdjustmentDisplay, FrontierDisplay, SaliencyDisplay

HERE = Path(__file__).parent


def draw_approvals() -> None:
    with TemporaryDirectory() as folder:
        runpy.run_path(str(HERE.parent / "examples/lending.py"))["main"](folder=Path(folder))
        shutil.copy(Path(folder, "lending.png"), HERE / "approvals.png")


def draw_adjustment() -> None:
    data = make_faces(2000, random_state=0)
    X, y, S = data.vertices, data.traits["exposed"], data.traits[["female", "bmi", "height"]]
    model = ProjectionFairClassifier(inputs=Mesh(data.faces), max_epochs=4, random_state=0)
    model.fit(X, y, sensitive_features=S)
    display = AdjustmentDisplay.from_estimator(
        model, X, y, 0, 1, per="target", sensitive_features=S, units="mm"
    )
    display.figure_.savefig(HERE / "adjustment.png", dpi=90)


def draw_saliency() -> None:
    data, rng = make_faces(1004, random_state=0), np.random.default_rng(0)
    severity, places = rng.standard_normal(1004), rng.choice(data.template, 1004)
    distances = np.linalg.norm(data.template - places[:, None], axis=2)
    X = data.vertices.copy()
    X[:, :, 2] += 3 * np.exp(0.4 * severity[:, None] - 0.5 * (distances / 5) ** 2)
    model = ProjectionFairRegressor(inputs=Mesh(data.faces), random_state=0)
    model.fit(X[4:], severity[4:], sensitive_features=data.traits["bmi"][4:])
    figure = SaliencyDisplay.from_estimator(model, X[:4]).figure_
    figure.savefig(HERE / "saliency.png", dpi=90, bbox_inches="tight")


def draw_frontier() -> None:
    frame, target = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X, X_test, S, S_test, y, y_test = train_test_split(
        frame.drop(columns=["age", "sex"]), frame[["age", "sex"]], target, random_state=0
    )
    display = FrontierDisplay.from_estimator(
        ProjectionFairRegressor(random_state=0).fit(X, y, sensitive_features=S),
        *(X, y, X_test, y_test),
        sensitive_features=S,
        sensitive_features_test=S_test,
        others={"boosting": HistGradientBoostingRegressor().fit(X, y)},
    )
    display.figure_.savefig(HERE / "frontier.png", dpi=90)


if __name__ == "__main__":
    draw_approvals()
    draw_adjustment()
    draw_frontier()
    draw_saliency()
