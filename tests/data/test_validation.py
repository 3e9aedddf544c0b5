from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fairproj._data.attributes import encode_attributes
from fairproj._data.frames import check_aligned, take_columns
from fairproj._data.targets import is_unlabelled
from fairproj._data.text import check_text
from fairproj._data.weights import read_weights

CONTAINERS = [list, tuple, np.array, pd.Series, pd.Index, pd.Categorical, pd.array]


def test_kinds_columns_and_values_of_a_mixed_frame():
    frame = pd.DataFrame(
        {
            "age": [30, 41, 52, 30],
            "sex": ["M", "F", "F", "M"],
            "race": ["White", "Asian", "Black", "Asian"],
            "site": pd.Categorical([3, 1, 2, 1], categories=[1, 2, 3, 4]),
        },
        index=[7, 7, 2, 1],
    )
    before = frame.copy()
    attributes = encode_attributes(frame)

    assert list(attributes.kinds.values()) == ["continuous", "binary", "categorical", "categorical"]
    assert attributes.columns[:3] == ["age", "sex", "race=Asian"]
    assert attributes.columns[-3:] == ["site=1", "site=2", "site=3"]
    assert attributes.owners == ["age", "sex", *["race"] * 3, *["site"] * 3]
    assert attributes.values.dtype == np.float64
    assert_array_equal(attributes.values[0], [30, 1, 0, 0, 1, 0, 0, 1])
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "values", [["b", "a", "b"], [2, 1, 2], [True, False, True], [0.5, -1, 0.5]]
)
def test_two_values_are_binary_and_the_later_is_one(container, values):
    attributes = encode_attributes(container(values))
    assert attributes.kinds == {"s0": "binary"}
    assert_array_equal(attributes.values, [[1], [0], [1]])


@pytest.mark.parametrize(("ordered", "expected"), [(True, [0, 1]), (False, [1, 0])])
def test_only_ordered_categories_keep_their_own_order(ordered, expected):
    column = pd.Categorical(["low", "high"], categories=["low", "high"], ordered=ordered)
    assert_array_equal(encode_attributes(column).values[:, 0], expected)


@pytest.mark.parametrize(
    "container", [list, lambda rows: np.array(rows, dtype=object), pd.MultiIndex.from_tuples]
)
def test_rows_of_mixed_types_keep_their_numbers(container):
    attributes = encode_attributes(container([(30, "F"), (41.5, "M"), (52, "F")]))
    assert attributes.kinds == {"s0": "continuous", "s1": "binary"}
    assert_array_equal(attributes.values, [[30, 0], [41.5, 1], [52, 0]])


@pytest.mark.parametrize("value", [3, "a", True])
def test_a_constant_attribute_is_one_constant_column(value):
    values = encode_attributes([value] * 4).values
    assert values.shape == (4, 1)
    assert np.ptp(values) == 0


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("gap", [np.nan, None, "", " "])
def test_missing_values_give_one_error_in_every_container(container, gap):
    with pytest.raises(ValueError, match="'s0' is missing in 1 of 3 rows"):
        encode_attributes(container(["a", "b", gap]))


def test_allowed_missing_values_blank_all_of_an_attributes_columns():
    frame = pd.DataFrame(
        {
            "age": pd.array([None, 2, 3, 4], dtype="Int64"),
            "smoker": pd.array([True, None, False, True], dtype="boolean"),
            "race": ["a", "b", "c", " "],
        }
    )
    nan = np.nan
    expected = [[nan, 1, 1, 0, 0], [2, nan, 0, 1, 0], [3, 0, 0, 0, 1], [4, 1, nan, nan, nan]]
    assert_array_equal(encode_attributes(frame, allow_missing=True).values, expected)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"sex": [0, 1]}, "is a dict"),
        ("sex", "got str"),
        ([], "is empty"),
        (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        ([[1, 2], [3]], "holds lists"),
        (pd.DataFrame([[0, 1]], columns=["sex", "sex"]), "duplicate names: 'sex'"),
        (pd.Series([1, 2, np.inf], name="age"), "'age' holds infinity in 1"),
        (pd.Series([date(2020, 1, 1), "soon"], name="born"), "'born' holds dates"),
        (pd.Series(["1,5", "2,5", "3"], name="dose"), "'dose' holds numbers read as text"),
        ([31, 45, "?"], "read as text, with '\\?'"),
        (pd.Series([f"p{i}" for i in range(30)], name="id"), "'id' has 30 levels in 30 rows"),
        (pd.Categorical(range(30)), "like an ID"),
        ([f"town {i % 101}" for i in range(5000)], "101 levels"),
        (["Male", "male", " male ", "female"], "look alike: ' male ', 'Male', 'male'"),
        ([1, "1", "a"], "look alike"),
    ],
)
def test_bad_attributes_are_refused(attributes, message):
    with pytest.raises(ValueError, match=message):
        encode_attributes(attributes)


@pytest.mark.parametrize(
    "values",
    [
        ["1", "2", "3+"],
        ["0", "1", "many"],
        ["1", "2", "3", None],
        ["Private", "State", "?"],
        [f"{i}-{i + 4}" for i in range(0, 120, 5)],
        pd.Categorical(["1,5", "?", "2"]),
        np.arange(50).astype(object),
        [None, None],
    ],
)
def test_genuine_levels_pass_as_text(values):
    assert check_text("x", pd.Series(values)) is None


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1", "2", "?"], "numbers read as text"),
        (["1", "2", "NA"], "numbers read as text"),
        (["1", "2", ""], "numbers read as text"),
        (["1,5", "2,5"], "decimal="),
        ([*map(str, range(5000)), "refused"], "5001 distinct values"),
        ([f"${i}.50" for i in range(30)], "numbers read as text"),
        (pd.date_range("2020", periods=40).strftime("%Y-%m-%d %H:%M"), "dates"),
        (pd.date_range("2020", periods=40).strftime("%d.%m.%Y"), "dates"),
        (pd.date_range("2020", periods=2, tz="UTC"), "dates"),
        (pd.period_range("2020", periods=2, freq="M"), "dates"),
        (pd.to_timedelta([1, 2], unit="D"), "durations"),
        ([date(2020, 1, 1), None], "dates"),
    ],
)
def test_numbers_and_dates_do_not_pass_as_text(values, message):
    with pytest.raises(ValueError, match=f"'x'.*{message}"):
        check_text("x", pd.Series(values))


def test_take_columns_finds_columns_and_index_levels():
    X = pd.DataFrame({"age": [1, 2, 3], "sex": pd.Categorical(list("FMF"))}, index=[5, 5, 0])
    indexed = X.set_index("sex", append=True)
    expected = X[["sex", "age"]].set_axis(indexed.index)
    pd.testing.assert_frame_equal(take_columns(indexed, ["sex", "age"]), expected)
    pd.testing.assert_frame_equal(take_columns(X, "age"), X[["age"]])


@pytest.mark.parametrize(
    ("X", "names", "message"),
    [
        (pd.DataFrame({"age": [1]}), ["agee"], "'agee'. Did you mean 'age'"),
        (pd.DataFrame({"remainder__age": [1]}), "age", "Did you mean 'remainder__age'"),
        (pd.DataFrame({"age": [1]}), [], "is empty"),
        (np.zeros((1, 1)), "age", "must be a DataFrame"),
    ],
)
def test_take_columns_explains_what_it_cannot_find(X, names, message):
    with pytest.raises(ValueError, match=message):
        take_columns(X, names)


def test_rows_must_agree_in_number_and_index():
    X = pd.DataFrame({"a": [1, 2, 3], "sex": list("FMF")})
    check_aligned(X=X.set_index("sex", append=True), y=X["a"], s=[0, 1, 0], groups=None)
    with pytest.raises(ValueError, match="inconsistent numbers of samples: X has 3, y has 2"):
        check_aligned(X=X, y=[0, 1])
    with pytest.raises(ValueError, match=r"indexes of X and s disagree.*s\.loc\[X\.index\]"):
        check_aligned(X=X, y=[0, 1, 0], s=X["sex"][::-1])


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.array, pd.Categorical])
@pytest.mark.parametrize("values", [[1, -1, np.nan], ["a", -1, None], ["a", -1, np.nan]])
def test_minus_one_is_unlabelled_only_among_classes(container, values):
    assert_array_equal(is_unlabelled(container(values), classes=True), [False, True, True])
    assert_array_equal(is_unlabelled(container(values), classes=False), [False, False, True])


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.array])
@pytest.mark.parametrize("values", [[1, 0], [1.0, 0.0], [True, False]])
def test_weights_come_back_as_a_new_array_of_floats(container, values):
    given = container(values)
    weights = read_weights(given, 2)
    assert weights.dtype == np.float64
    assert_array_equal(weights, [1, 0])
    weights[0] = 5
    assert given[0] == 1
