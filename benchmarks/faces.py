"""The projection paper's tasks on the simulated face cohort, and how a fit on one is scored."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.metrics import r2_score, roc_auc_score

TRAIN, TEST = slice(4000), slice(4000, None)
ATTRIBUTES = {
    "bmi": ["height", "female"],
    "height": ["bmi", "female"],
    "female": ["bmi", "height"],
    "exposed": ["ethnicity", "bmi", "female"],
}


def is_binary(y: Any) -> bool:
    return len(np.unique(y)) == 2


def output(model: Any, X: np.ndarray) -> np.ndarray:
    return model.predict_proba(X)[:, 1] if hasattr(model, "classes_") else model.predict(X)


def quality(y: Any, predicted: np.ndarray) -> float:
    return float((roc_auc_score if is_binary(y) else r2_score)(y, predicted))


def correlations(predicted: np.ndarray, attributes: Any) -> str:
    return " ".join(f"{np.corrcoef(predicted, s)[0, 1]:+.3f}" for _, s in attributes.items())


def ends(y: Any) -> tuple[float, float]:
    """Return the predictions between which an effect is taken."""
    return (0.2, 0.8) if is_binary(y) else tuple(np.quantile(y, [0.1, 0.9]))


def cosine(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b))


def vertex_error(reconstruct: Any, X: np.ndarray) -> float:
    """Return the mean distance between a vertex and its reconstruction."""
    errors = [
        np.linalg.norm((reconstruct(x).reshape(x.shape) - x).reshape(*x.shape[:2], -1), axis=2)
        for x in np.array_split(X, -(-len(X) // 128))
    ]
    return float(np.concatenate(errors).mean())


def pca_error(train: np.ndarray, test: np.ndarray, size: int) -> float:
    pca = PCA(min(size, len(train)), random_state=0).fit(train.reshape(len(train), -1))
    return vertex_error(lambda x: pca.inverse_transform(pca.transform(x.reshape(len(x), -1))), test)
