"""Small data sets and estimators that several test files use."""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

import fairproj
from fairproj import meta, methods
from fairproj.datasets import make_faces
from fairproj.geometry.normals import vertex_normals

ESTIMATORS = [getattr(methods, name) for name in methods.__all__]
PREDICTORS = [cls for cls in ESTIMATORS if hasattr(cls, "predict")]
MAIN = [getattr(fairproj, name) for name in fairproj.__all__ if name in methods.__all__]
COMPARISONS = [cls for cls in ESTIMATORS if cls not in MAIN]
WRAPPERS = [getattr(fairproj, name) for name in meta.__all__]


def confounded(n=600, seed=0):
    """Return X, a number y and S. y rises with age and sex, and X shows both."""
    rng = np.random.default_rng(seed)
    skill, noise = rng.standard_normal((2, n))
    age, male = rng.integers(20, 70, n), rng.random(n) < 0.5
    X = pd.DataFrame(
        {
            "test": skill + 0.3 * rng.standard_normal(n),
            "tenure": age / 15 + 0.4 * rng.standard_normal(n),
            "height": 165 + 13 * male + 4 * rng.standard_normal(n),
            "noise": rng.standard_normal(n),
            "team": rng.choice(["red", "green", "blue"], n),
        }
    )
    y = pd.Series(50 + 10 * (skill + 0.035 * age + 1.2 * male + 0.5 * noise))
    return X, y, pd.DataFrame({"age": age, "sex": np.where(male, "male", "female")})


def target_for(estimator, y):
    return (y > y.median()).astype(int) if is_classifier(estimator) else y


def output(estimator, X):
    return estimator.predict_proba(X) if is_classifier(estimator) else estimator.predict(X)


def quick(cls, **parameters):
    return cls(**{"max_epochs": 2, "random_state": 0, **parameters})


def quick_fit(cls, X, y, S, **parameters):
    estimator = quick(cls, **parameters)
    if not hasattr(cls, "predict"):
        return estimator.fit(X)
    return estimator.fit(X, target_for(estimator, y), sensitive_features=S)


def learners_of(model):
    return [learner.name for learner in model._learners]


def lopsided(n):
    """Return meshes, their faces, a strain that swells either cheek at random, and BMI."""
    data, rng = make_faces(n, resolution=9, random_state=0), np.random.default_rng(0)
    bmi = data.traits["bmi"].to_numpy()
    strain = 0.4 * (bmi - bmi.mean()) / bmi.std() + 0.92 * rng.standard_normal(n)
    size = np.exp(0.4 * (strain + rng.normal(0, 0.5, n))) * rng.choice([-1, 1], n)
    swelling = np.zeros_like(data.template)
    swelling[[28, 29, 37], 2], swelling[[34, 33, 43], 2] = 4, -4
    return data.vertices + size[:, None, None] * swelling, data.faces, strain, bmi


def lumpy(n, resolution=24):
    """Return meshes, their faces, the severity of a lump that lies anywhere, BMI, and where."""
    data, rng = make_faces(n, resolution=resolution, random_state=0), np.random.default_rng(0)
    bmi = data.traits["bmi"].to_numpy()
    severity = 0.4 * (bmi - bmi.mean()) / bmi.std() + 0.92 * rng.standard_normal(n)
    size = 2 * np.exp(0.4 * (severity + rng.normal(0, 0.5, n)))
    places = rng.integers(len(data.template), size=n)
    distances = np.linalg.norm(data.template - data.template[places, None], axis=2)
    heights = size[:, None] * np.exp(-0.5 * (distances / 6) ** 2)
    lumps = heights[:, :, None] * vertex_normals(data.template, data.faces)
    return data.vertices + lumps, data.faces, severity, bmi, places
