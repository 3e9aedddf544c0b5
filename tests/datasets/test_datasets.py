import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression

from fairproj.datasets import make_applicants, make_faces


@pytest.fixture(scope="module")
def cohort():
    return make_faces(6000, resolution=13, random_state=0)


def flat(vertices):
    return vertices.reshape(len(vertices), -1)


@pytest.mark.parametrize("resolution", [3, 8, 33])
def test_faces_are_one_open_surface_wound_outward(resolution):
    data = make_faces(4, resolution=resolution, random_state=0)
    assert data.vertices.shape == (4, resolution**2, 3)
    assert data.vertices.dtype == np.float32
    assert list(data.effects) == list(data.traits)
    np.testing.assert_array_equal(np.unique(data.faces), np.arange(resolution**2))
    a, b, c = data.template[data.faces.T]
    assert (np.cross(b - a, c - a)[:, 2] > 0).all()


def test_the_template_is_the_average_face(cohort):
    np.testing.assert_allclose(cohort.vertices.mean(axis=0), cohort.template, atol=0.2)


def test_only_an_adjusted_regression_finds_the_true_effects(cohort):
    shapes = flat(cohort.vertices)
    slopes = LinearRegression().fit(cohort.traits, shapes).coef_.T
    for name, slope in zip(cohort.traits, slopes, strict=True):
        truth = cohort.effects[name].ravel()
        naive = LinearRegression().fit(cohort.traits[[name]], shapes).coef_.ravel()
        assert np.linalg.norm(slope - truth) < 0.2 * np.linalg.norm(truth)
        assert np.linalg.norm(naive - truth) > 0.3 * np.linalg.norm(truth)


def test_traits_show_only_partly(cohort):
    codes = PCA(32, random_state=0).fit_transform(flat(cohort.vertices))
    for _, trait in cohort.traits.items():
        assert 0.3 < LinearRegression().fit(codes, trait).score(codes, trait) < 0.8


def test_the_hinge_costs_pca_far_more_than_its_one_degree_of_freedom():
    def error(hinge, size):
        shapes = flat(make_faces(300, resolution=21, hinge=hinge, random_state=0).vertices)
        pca = PCA(size, random_state=0)
        return np.std(pca.inverse_transform(pca.fit_transform(shapes)) - shapes)

    assert error(hinge=25, size=8) > 1.5 * error(hinge=0, size=7)


def test_a_seed_fixes_the_sample_and_not_the_population():
    first, again, other = (make_faces(5, resolution=5, random_state=seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first.vertices, again.vertices)
    pd.testing.assert_frame_equal(first.traits, again.traits)
    assert not np.allclose(first.vertices, other.vertices)
    np.testing.assert_array_equal(first.effects["bmi"], other.effects["bmi"])


def test_the_global_generator_is_untouched():
    before = np.random.get_state()  # noqa: NPY002
    make_faces(2, resolution=3)
    make_applicants(2)
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


def test_memory_is_little_more_than_the_result():
    tracemalloc.start()
    vertices = make_faces(2000, random_state=0).vertices
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.6 * vertices.nbytes


@pytest.mark.parametrize(
    ("name", "value"),
    [("n_samples", 0), ("resolution", 2), ("resolution", 8.5), ("hinge", -1), ("noise", np.nan)],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        make_faces(**{name: value})


def test_applicants_are_as_described():
    frame, repaid = make_applicants(20_000, random_state=0)
    assert repaid.mean() == pytest.approx(0.4, abs=0.02)
    shares = frame["race"].value_counts(normalize=True)
    np.testing.assert_allclose(shares[["A", "B", "C"]], [0.6, 0.25, 0.15], atol=0.01)
    assert list(frame.columns[frame.isna().any()]) == ["credit_score", "years_employed", "housing"]
    pd.testing.assert_frame_equal(frame, make_applicants(20_000, random_state=0)[0])


def test_a_model_blind_to_the_attributes_fails_the_four_fifths_rule():
    frame, repaid = make_applicants(20_000, random_state=0)
    numbers = frame.select_dtypes("number")
    model = HistGradientBoostingClassifier(max_iter=40, random_state=0)
    approved = pd.Series(model.fit(numbers, repaid).predict(numbers))
    for name in ("sex", "race"):
        rates = approved.groupby(frame[name]).mean()
        assert 0.5 < rates.min() / rates.max() < 0.65


@pytest.mark.parametrize("n_samples", [0, 2.5, "10"])
def test_a_bad_number_of_applicants_is_named(n_samples):
    with pytest.raises(ValueError, match="n_samples"):
        make_applicants(n_samples)
