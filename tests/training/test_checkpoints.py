import errno
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import EarlyStopping, LRScheduler

from fairproj import FDVAEClassifier, ProjectionFairRegressor
from fairproj._training.net import StageNet
from fairproj.inputs import Image, Table
from tests.samples import COMPARISONS, ESTIMATORS, confounded, quick, quick_fit

X, Y, S = confounded(120)

pytestmark = pytest.mark.filterwarnings("ignore:.*so few that one decision moves")


class Killed(BaseException):
    pass


class Epochs:
    """Counts the epochs that are trained, and dies at the end of a given one."""

    def __init__(self, monkeypatch):
        self.count, self.fatal, train = 0, None, StageNet._train_epoch

        def counted(net):
            train(net)
            self.count += 1
            if self.count == self.fatal:
                raise Killed

        monkeypatch.setattr(StageNet, "_train_epoch", counted)


@pytest.fixture
def epochs(monkeypatch):
    return Epochs(monkeypatch)


def fit(folder, cls=ProjectionFairRegressor, X=X, y=Y, S=S, **parameters):
    return quick_fit(cls, X, y, S, **{"device": "cpu", "checkpoint_dir": folder, **parameters})


def assert_same(first, second):
    np.testing.assert_equal(
        *(model.__getstate__()["fitted"]["_network"]["weights"] for model in (first, second))
    )
    np.testing.assert_equal(first.history_, second.history_)


def assert_resumes(folder, epochs, **parameters):
    """Kill the fit in every second epoch that it trains, until it gets through."""
    whole, total, epochs.count = fit(None, **parameters), epochs.count, 0
    for deaths in range(total + 1):
        epochs.fatal = epochs.count + 2
        try:
            resumed = fit(folder, **parameters)
        except Killed:
            continue
        assert deaths == total - 1
        return assert_same(resumed, whole)
    pytest.fail("The fit made no progress.")


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.slow_for(COMPARISONS)
def test_every_method_resumes_to_the_same_model(cls, tmp_path, epochs):
    assert_resumes(tmp_path, epochs, cls=cls, max_epochs=3)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The model predicts a constant", "ignore:.* is not met")
def test_an_image_network_resumes(tmp_path, epochs):
    images = np.random.default_rng(0).integers(256, size=(120, 16, 16), dtype=np.uint8)
    assert_resumes(tmp_path, epochs, X=images, inputs=Image(hidden_channels=(4,)), max_epochs=3)


def test_callbacks_and_early_stopping_resume(tmp_path, epochs):
    callbacks = [
        LRScheduler("MultiStepLR", milestones=[2, 3]),
        EarlyStopping(patience=4, threshold=0.9),
    ]
    assert_resumes(tmp_path, epochs, callbacks=callbacks, max_epochs=9)


def test_a_finished_fit_is_not_trained_again_even_with_no_seed(tmp_path, epochs):
    first = fit(tmp_path, random_state=None)
    assert_same(fit(str(tmp_path), random_state=None, verbose=1), first)
    assert epochs.count == 2
    assert b"pathlib" not in pickle.dumps(first)


def test_fits_that_differ_in_anything_keep_apart(tmp_path):
    variants = [
        {},
        {"X": X.assign(noise=X["noise"].mask(X.index == 77, 0))},
        {"y": Y[::-1].to_numpy()},
        {"S": S[["age"]]},
        {"random_state": 1},
        {"max_correlation": 0.1},
        {"inputs": Table(hidden_channels=(8,))},
        {"inputs": Table(hidden_channels=(9,))},
        {"callbacks": [LRScheduler("StepLR", step_size=1, gamma=0.1)]},
        {"callbacks": [LRScheduler("StepLR", step_size=1, gamma=0.2)]},
    ]
    for variant in variants:
        fit(tmp_path, max_epochs=1, **variant)
    assert len(list(tmp_path.iterdir())) == len(variants)


def test_a_search_resumes_fold_by_fold(tmp_path, epochs):
    def scores(folder):
        model = quick(ProjectionFairRegressor, checkpoint_dir=folder, device="cpu")
        search = GridSearchCV(model, {"latent_dim": [2, 3]}, cv=2, refit=False)
        return search.fit(X, Y, sensitive_features=S).cv_results_["mean_test_score"]

    expected, epochs.count, epochs.fatal = scores(None), 0, 6
    with pytest.raises(Killed):
        scores(tmp_path)
    np.testing.assert_array_equal(scores(tmp_path), expected)
    assert epochs.count == 9


@pytest.mark.slow
def test_a_process_that_dies_while_writing(tmp_path, epochs):
    script = f"""
import os
from tests.training.test_checkpoints import FDVAEClassifier, fit
writes = iter(range(9))
os.fsync = lambda file: next(writes) == 3 and (os.ftruncate(file, 999), os._exit(9))
fit({str(tmp_path)!r}, FDVAEClassifier)
"""
    root = Path(__file__).parents[2]
    assert subprocess.run([sys.executable, "-c", script], cwd=root).returncode == 9
    assert {file.suffix for file in tmp_path.iterdir()} == {".pt", ".partial"}
    resumed = fit(tmp_path, FDVAEClassifier)
    assert epochs.count == 2  # those of the second stage
    assert_same(resumed, fit(None, FDVAEClassifier))


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-500],
        lambda content: content[:50_000] + bytes([content[50_000] ^ 1]) + content[50_001:],
    ],
)
def test_a_damaged_checkpoint_is_named_and_kept(tmp_path, damage):
    fit(tmp_path)
    [file] = tmp_path.iterdir()
    file.write_bytes(damaged := damage(file.read_bytes()))
    with pytest.raises(ValueError, match=rf"{file.name} is damaged.*delete it"):
        fit(tmp_path)
    assert file.read_bytes() == damaged


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 99}, r"format 99.*Upgrade"), ({"fingerprint": "0"}, "another fit")],
)
def test_a_newer_or_foreign_checkpoint_is_refused(tmp_path, change, message):
    fit(tmp_path)
    [file] = tmp_path.iterdir()
    torch.save(torch.load(file) | change, file)
    with pytest.raises(ValueError, match=message):
        fit(tmp_path)


def test_a_full_disk_destroys_nothing(tmp_path, epochs, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    epochs.fatal = 2
    with pytest.raises(Killed):
        fit(tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match=r"No space left.*intact.*checkpoint_dir"):
            fit(tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    assert_same(fit(tmp_path), fit(None))
