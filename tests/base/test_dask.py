import os

import numpy as np
import pytest
import torch
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import Callback

from examples.dask_search import fit_on, local_cluster
from fairproj import ProjectionFairRegressor
from fairproj.metrics import fairness_scorer
from tests.samples import confounded, quick


class DieOnce(Callback):
    def __init__(self, marker):
        self.marker = marker

    def on_epoch_end(self, net, **_):
        assert torch.get_num_threads() == 1
        try:
            self.marker.touch(exist_ok=False)
        except FileExistsError:
            return
        os._exit(1)


def search(**parameters):
    names = ["age", "sex"]
    model = quick(ProjectionFairRegressor, sensitive_columns=names, device="cpu", **parameters)
    scoring = {"r2": "r2", "bias": fairness_scorer("correlation", sensitive_columns=names)}
    grid = {"max_correlation": [0.01, 0.3]}
    return GridSearchCV(model, grid, scoring=scoring, cv=3, refit=False, error_score="raise")


@pytest.mark.filterwarnings("ignore:::distributed", "ignore::ResourceWarning")
@pytest.mark.slow
def test_a_search_survives_a_worker_and_matches_a_local_one(tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    X, y, S = confounded(450)
    with local_cluster() as cluster:
        spread = fit_on(cluster, search(callbacks=[DieOnce(tmp_path / "died")]), X.join(S), y)
    assert (tmp_path / "died").exists()
    local = search().fit(X.join(S), y)
    for name in ("mean_test_r2", "mean_test_bias"):
        np.testing.assert_allclose(spread.cv_results_[name], local.cv_results_[name], atol=1e-5)
