"""A search spread over a Dask cluster. It needs `pip install "fairproj[dask]"`."""

from typing import Any

import dask
import joblib
import pandas as pd
from dask.distributed import Client, LocalCluster
from sklearn.base import is_classifier
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV, check_cv

from fairproj import ProjectionFairRegressor
from fairproj.metrics import fairness_scorer
from fairproj.model_selection import best_within

ATTRIBUTES = ["age", "sex"]


def local_cluster() -> LocalCluster:
    # The scheduler's memory manager would drop the spare copies that fit_on makes.
    with dask.config.set({"distributed.scheduler.active-memory-manager.start": False}):
        return LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )


def fit_on(cluster: LocalCluster | str, search: GridSearchCV, X: Any, y: Any) -> GridSearchCV:
    """Fit on a cluster, or at a scheduler's address, in a way that survives a worker's loss."""
    # Dask reruns a lost task, but cannot remake lost data, so every worker gets all of it.
    folds = list(check_cv(search.cv, y, classifier=is_classifier(search)).split(X, y))
    data = [X, y, *(rows for fold in folds for rows in fold)]
    with Client(cluster), joblib.parallel_config(backend="dask", n_jobs=-1, scatter=data):
        return search.set_params(cv=folds).fit(X, y)


def main() -> None:
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    search = GridSearchCV(
        ProjectionFairRegressor(sensitive_columns=ATTRIBUTES, random_state=0),
        {"max_correlation": [0.01, 0.1, 0.2]},
        scoring={"r2": "r2", "bias": fairness_scorer("correlation", sensitive_columns=ATTRIBUTES)},
        refit=best_within("r2", {"bias": 0.2}),
        cv=3,
    )
    with local_cluster() as cluster:
        fit_on(cluster, search, X, y)
    print(pd.DataFrame(search.cv_results_).filter(regex="^(param|mean_test)_"))
    print("Chosen:", search.best_params_)


if __name__ == "__main__":  # Dask's workers import this file
    main()
