import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    PredefinedSplit,
)
from sklearn.semi_supervised import SelfTrainingClassifier

from fairproj.exceptions import FairnessWarning
from fairproj.metrics import fairness_scorer
from fairproj.model_selection import SemiSupervisedSplit, best_within

nan = np.nan


def results(**scores):
    params = [{"alpha": i} for i in range(len(scores["r2"]))]
    return {"params": params} | {f"mean_test_{name}": np.array(v) for name, v in scores.items()}


def never_tested(splitter, y, X=None, **metadata):
    """The rows in no test fold, having checked that each fold partitions all rows."""
    folds = list(splitter.split(np.zeros((len(y), 1)) if X is None else X, y, **metadata))
    for train, test in folds:
        assert sorted([*train, *test]) == list(range(len(y)))
    return sorted(set(range(len(y))).difference(*(test for _, test in folds)))


def test_the_best_candidate_within_every_limit_is_chosen():
    choose = pickle.loads(pickle.dumps(best_within("r2", {"age": 0.1, "sex": 0.2})))
    found = results(
        r2=[0.9, 0.8, 0.5, 0.6], age=[-0.2, -0.05, -0.01, 0.7 - 0.8], sex=[-0.1, -0.3, -0.1, -0.2]
    )
    assert choose(found) == choose(pd.DataFrame(found)) == 3


def test_nan_never_wins():
    found = results(r2=[nan, 0.9, 0.1], age=[-0.01, nan, -0.05], sex=[-0.01] * 3)
    assert best_within("r2", {"age": 0.1, "sex": 0.1})(found) == 2


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ({"bias": [-0.3, -0.2]}, r"closest is \{'alpha': 1\}, with bias=0.2\. .*noise floor"),
        ({"bias": [nan, nan]}, "NaN in 'bias'.*error_score"),
        ({"bias": [0.05, 0.3]}, "'bias' are positive"),
        ({"gap": [0, 0]}, "no score named 'bias'; it has 'r2', 'gap'"),
    ],
)
def test_best_within_says_why_it_cannot_choose(scores, message):
    with pytest.raises(ValueError, match=message):
        best_within("r2", {"bias": 0.1})(results(r2=[0.5, 0.4], **scores))


@pytest.mark.parametrize("limits", [0.1, {}, {"bias": -0.1}, {"bias": nan}, {"bias": "0.1"}])
def test_bad_limits_are_refused_before_any_fit(limits):
    with pytest.raises(ValueError, match="limit"):
        best_within("r2", limits)


def test_a_search_trades_quality_for_fairness_and_warns_of_a_constant_model():
    age, skill = np.random.default_rng(0).normal(size=(2, 900))
    X, y = pd.DataFrame({"age": age, "skill": skill}), age + 2 * skill

    def search(limit):
        return GridSearchCV(
            Lasso(),
            {"alpha": [0.01, 1.2, 100]},
            scoring={"r2": "r2", "bias": fairness_scorer("correlation", sensitive_columns="age")},
            refit=best_within("r2", {"bias": limit}),
            cv=3,
            error_score="raise",
        ).fit(X, y)

    assert search(1).best_params_ == {"alpha": 0.01}
    assert pickle.loads(pickle.dumps(search(0.15))).best_params_ == {"alpha": 1.2}
    with pytest.warns(FairnessWarning, match="'alpha': 100.*constant model"):
        search(1e-4)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.array, pd.DataFrame])
@pytest.mark.parametrize(
    ("y", "unlabelled"),
    [
        ([-1, 0, 0, 1, 1, None], [0, 5]),
        ([-1, "a", "a", "b", "b", nan], [0, 5]),
        ([-1, -1, 1, 1, -1, 1], []),
        ([-1, -1, nan, 1, -1, 1], [2]),
        ([-1, 0.5, nan, 2, 3, 4], [2]),
        ([-1, -2, 0, 0, 1, 1], []),
        (list(range(-1, 30)), []),
    ],
)
def test_unlabelled_rows_are_always_trained_on_and_never_tested(container, y, unlabelled):
    assert never_tested(SemiSupervisedSplit(2), container(y)) == unlabelled


def test_classes_settles_what_minus_one_means():
    assert never_tested(SemiSupervisedSplit(2, classes=False), [-1, 0, 1] * 2) == []
    many = [-1] * 3 + list(range(30)) * 2
    assert never_tested(SemiSupervisedSplit(2, classes=True), many) == [0, 1, 2]
    with pytest.raises(ValueError, match=r"classes=True.*classes=False"):
        never_tested(SemiSupervisedSplit(2), many)


def test_an_int_stratifies_class_labels():
    y = np.repeat([0, -1, 1], 6)
    tests = [y[test].tolist() for _, test in SemiSupervisedSplit(3).split(y[:, None], y)]
    assert tests == [[0, 0, 1, 1]] * 3


def test_rows_with_a_missing_attribute_are_never_tested():
    X, y = pd.DataFrame({"sex": ["F", None, "M", "", "F", "M"]}), np.linspace(0, 1, 6)
    assert never_tested(SemiSupervisedSplit(2, sensitive_columns="sex"), y, X) == [1, 3]
    assert never_tested(SemiSupervisedSplit(2), y, sensitive_features=X["sex"]) == [1, 3]


@pytest.mark.parametrize("fixed", [PredefinedSplit([0, 0, 0, 1, 1, 1]), KFold(2).split(range(6))])
def test_fixed_splits_refer_to_all_rows(fixed):
    splitter, y = SemiSupervisedSplit(fixed), [nan, nan, 0.1, 0.2, 0.3, 0.4]
    assert splitter.get_n_splits() == 2
    assert [test.tolist() for _, test in splitter.split(y, y)] == [[2], [3, 4, 5]]


def test_a_group_without_labels_is_not_a_fold():
    y, groups = [0, 1, -1, -1, 0, 1], [0, 0, 1, 1, 2, 2]
    splitter = SemiSupervisedSplit(LeaveOneGroupOut())
    assert splitter.get_n_splits(y, y, groups) == 2
    assert_array_equal([test for _, test in splitter.split(y, y, groups)], [[0, 1], [4, 5]])


@pytest.mark.parametrize(("y", "message"), [(None, "needs y"), ([nan] * 4, "nothing to test on")])
def test_a_split_needs_labels(y, message):
    with pytest.raises(ValueError, match=message):
        next(SemiSupervisedSplit(2).split(np.zeros((4, 1)), y))


@pytest.mark.parametrize("routing", [False, True])
def test_a_grouped_search_scores_only_complete_rows(routing):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(240, 2))
    y = np.where(rng.random(240) < 0.3, -1, X[:, 0] > 0)
    sex = pd.Series(rng.choice(["F", "M", None], 240), name="sex")
    columns, metadata = (None, {"sensitive_features": sex}) if routing else ("sex", {})
    search = GridSearchCV(
        SelfTrainingClassifier(LogisticRegression()),
        {"threshold": [0.8]},
        scoring=fairness_scorer("equalized_accuracy", sensitive_columns=columns),
        cv=SemiSupervisedSplit(GroupKFold(3), sensitive_columns=columns),
        error_score="raise",
    )
    with config_context(enable_metadata_routing=routing):
        frame = pd.DataFrame(X).set_index(sex, append=True)
        search.fit(frame, y, groups=np.arange(240) // 10, **metadata)
    assert search.n_splits_ == 3
    assert search.best_score_ > 0.9
