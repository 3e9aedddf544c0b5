"""Many levels and sparse matrices fit, and stay narrow."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fairproj import FairClassifier, FairRegressor, ProjectionFairRegressor
from fairproj._data import pooling
from fairproj._data.table import Encoding
from fairproj.exceptions import FairnessWarning
from fairproj.inputs import Table
from fairproj.metrics import max_abs_correlation
from tests.samples import confounded, quick

X, Y, S = confounded(3000)
SMALL = Table(hidden_channels=(8,))

pytestmark = pytest.mark.filterwarnings("ignore:The predictions still depend")


def learn(frame, y):
    return Encoding.learn(frame, np.asarray(y, dtype=float)[:, None])[0]


def words(n_rows, n_columns, seed=0):
    """Return counts of rare words, of which the last two make y. One of them shows s."""
    rng = np.random.default_rng(seed)
    s, own = rng.random((2, n_rows)) < [[0.5], [0.3]]
    noise = sparse.random(n_rows, n_columns - 2, 5 / n_columns, random_state=rng).ceil()
    proxy = s & (rng.random(n_rows) < 0.7)
    x = sparse.hstack([noise, sparse.csr_matrix(np.c_[own, proxy], dtype=float)], "csr")
    return x, 2.0 * own + s + 0.3 * rng.standard_normal(n_rows), s


@pytest.mark.parametrize(
    "model", [quick(ProjectionFairRegressor, inputs=SMALL), FairRegressor(cv=2, random_state=0)]
)
def test_rare_postcodes_are_pooled(model):
    codes = np.random.default_rng(0).integers(5000, size=len(X))
    codes[:300] = 7
    frame, y = X.assign(postcode=[f"AB{code}" for code in codes]), Y + 50 * (codes == 7)
    model = pickle.loads(pickle.dumps(model.fit(frame, y, sensitive_features=S["sex"])))
    common, rare, new = (
        model.predict(frame.assign(postcode=code)) for code in ("AB7", f"AB{codes[-1]}", "ZZ1")
    )
    assert np.mean(common - rare) == pytest.approx(50, abs=8)
    np.testing.assert_array_equal(new, rare)


def test_a_column_that_tells_of_y_keeps_its_levels():
    rng = np.random.default_rng(0)
    codes = rng.integers(400, size=(8000, 6))
    frame, y = pd.DataFrame(codes).astype("category"), rng.standard_normal(400)[codes[:, 5]]
    y += rng.standard_normal(8000)
    sizes, control = ([*map(len, learn(frame, t).levels)] for t in (y, rng.permutation(y)))
    assert sum(sizes) <= 1006
    assert sizes[5] > 390 > 250 > control[5]
    with pytest.warns(FairnessWarning, match="tells of y.*TargetEncoder"):
        learn(frame, (codes[:, :3] % 2).sum(1))


def test_common_levels_are_never_pooled():
    frame = pd.DataFrame(np.random.default_rng(0).integers(20, size=(1000, 60))).astype("category")
    assert learn(frame, Y[:1000]).width == 1200


@pytest.mark.parametrize(
    "model", [quick(ProjectionFairRegressor, inputs=SMALL), FairRegressor(cv=2, random_state=0)]
)
def test_a_narrow_sparse_matrix_is_its_dense_form(model):
    dense = X.iloc[:200, :4].to_numpy() * (np.arange(800).reshape(200, 4) % 3 > 0)
    dense[:5, 0] = np.nan
    given = {"y": Y[:200], "sensitive_features": S["sex"][:200], "sample_weight": Y.index[:200] % 9}
    expected = model.fit(dense, **given).predict(dense)
    np.testing.assert_allclose(model.predict(sparse.coo_matrix(dense)), expected)
    np.testing.assert_allclose(
        model.fit(sparse.coo_matrix(dense), **given).predict(dense), expected
    )
    dense[3, 2] = np.inf
    with pytest.raises(ValueError, match="2 holds infinity, first in row 3"):
        model.predict(sparse.coo_matrix(dense))


@pytest.mark.parametrize(
    "model", [quick(ProjectionFairRegressor, inputs=SMALL), FairRegressor(cv=2, random_state=0)]
)
def test_a_wide_sparse_matrix_is_never_made_dense(model, monkeypatch):
    monkeypatch.setattr(pooling, "_DENSE_COLUMNS", (50, 50))
    (x, y, s), (new, y_new, s_new) = words(2000, 20_000), words(2000, 20_000, seed=1)
    tracemalloc.start()
    predicted = model.fit(x, y, sensitive_features=s).predict(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.2 * 8 * np.prod(x.shape)
    assert np.corrcoef(predicted, y_new)[0, 1] > 0.7
    assert max_abs_correlation(None, predicted, sensitive_features=s_new) < 0.08
    if hasattr(model, "effect"):
        assert model.effect(0, 1, per="target").argmax() == 19_998
        assert sparse.issparse(rebuilt := model.reconstruct(new[:3]))
        assert rebuilt.shape == (3, 20_000)
        np.testing.assert_allclose(model.predict(new[:3].toarray()), predicted[:3])
    odd = new[:3].tolil()
    odd[1, 19_998] = 999
    with pytest.warns(FairnessWarning, match="Column 19998 has values far.*first in row 1"):
        assert abs(model.predict(odd)[1]) < 3


def test_a_sparse_column_is_chosen_for_what_it_tells(monkeypatch):
    monkeypatch.setattr(pooling, "_DENSE_COLUMNS", (5, 5))
    rng = np.random.default_rng(0)
    x = rng.random((2000, 40)) < np.r_[0.05, [0.2] * 39]
    y = (2 * x[:, :1] + rng.standard_normal((2000, 1)) - 0.1) / 1.1
    with pytest.warns(FairnessWarning, match="only 5 of its 40 columns"):
        chosen = [pooling.choose_columns(sparse.csr_array(x * 1.0), t) for t in (y, y[::-1])]
    assert [0 in columns for columns in chosen] == [True, False]


def test_a_classifier_on_a_wide_sparse_matrix():
    x, y, s = words(1000, 3000)
    model = FairClassifier(cv=2, random_state=0).fit(x, y > 1.5, sensitive_features=s)
    assert model.score(x, y > 1.5) > 0.9


MANY_LEVELS = """
import numpy as np, pandas as pd
from fairproj import ProjectionFairRegressor

rng = np.random.default_rng(0)
frame = pd.DataFrame(rng.integers(1000, size=(20_000, 50))).astype("category")
y, s = rng.standard_normal((2, 20_000))
model = ProjectionFairRegressor(max_epochs=1, device="cpu", random_state=0)
assert np.isfinite(model.fit(frame, y, sensitive_features=s).predict(frame)).all()
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
@pytest.mark.slow
def test_fifty_columns_of_a_thousand_levels_fit_within_two_gib():
    done = subprocess.run([sys.executable, "-c", MANY_LEVELS], capture_output=True, check=True)
    assert int(done.stdout) < 2 * 2**20  # KiB
