"""A classifier's displays draw the class that they are asked for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fairproj import ProjectionFairClassifier
from fairproj.datasets import make_faces
from fairproj.inputs import Image, Mesh
from fairproj.plotting import (
    AdjustmentDisplay,
    EffectDisplay,
    HemisphereDisplay,
    ImageStripDisplay,
    TraversalDisplay,
)
from tests.samples import quick

pytestmark = pytest.mark.filterwarnings("ignore:The limits remove", "ignore:Correlation")

DATA = make_faces(120, resolution=8, random_state=0)
X, HEIGHT = DATA.vertices, DATA.traits["height"]
Y = np.where(DATA.traits["bmi"] > 24, "case", "control")
CASE = {"per": "target", "label": "case"}


def fitted(inputs, rows):
    model = quick(ProjectionFairClassifier, inputs=inputs, max_correlation=1)
    return model.fit(rows, Y, sensitive_features=HEIGHT)


def test_shapes():
    model = fitted(Mesh(DATA.faces), X)
    wanted = model.effect(0, 1, **CASE)
    assert_allclose(EffectDisplay.from_estimator(model, 0, 1, **CASE).effect, wanted)
    frames = TraversalDisplay.from_estimator(model, [0, 1], **CASE).frames
    assert_allclose(frames[1] - frames[0], wanted, atol=1e-4)
    steps = AdjustmentDisplay.from_estimator(model, X, Y, 0, 1, sensitive_features=HEIGHT, **CASE)
    first = next(iter(steps.panels.values()))
    assert np.corrcoef(first.effect.ravel(), wanted.ravel())[0, 1] > 0.9
    left = DATA.template[:, 0] < 0
    assert_allclose(HemisphereDisplay.from_estimator(model, 0, 1, left=left, **CASE).effect, wanted)


def test_images():
    model = fitted(Image(), X[:, :, 2].reshape(-1, 8, 8))
    strip = ImageStripDisplay.from_estimator(model, [0, 1], **CASE)
    assert_allclose(strip.frames, model.traverse([0, 1], **CASE))
