import dataclasses
import inspect

import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks

from fairproj import FairTransformer
from fairproj.methods import SupervisedVAEClassifier
from tests.samples import ESTIMATORS, MAIN

EVERY = [*ESTIMATORS, FairTransformer]
AT_DEFAULTS = [*MAIN, FairTransformer, SupervisedVAEClassifier]
# Only these judge what was learned, so the others need no long training.
SCORED = {"check_classifiers_train", "check_classifiers_classes", "check_regressors_train"}

pytestmark = [
    pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning"),
    pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names"),
]


@pytest.mark.slow
# Most comparison methods get a shorter training than their default, only to save time.
@estimator_checks.parametrize_with_checks(
    [cls() if cls in AT_DEFAULTS else cls(max_epochs=15) for cls in EVERY],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": "repeated rows fall in other minibatches"
        for form in ("dense", "sparse")
    },
)
def test_check_estimator(estimator, check):
    if check.func.__name__ not in SCORED:
        estimator = clone(estimator).set_params(max_epochs=2)
    elif check.keywords.get("readonly_memmap") and type(estimator) not in MAIN:
        pytest.skip("the same training again, on input that the main estimators read alike")
    check(estimator)


@pytest.mark.slow
@pytest.mark.parametrize("cls", EVERY)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
    ],
)
def test_what_check_estimator_leaves_out(cls, check):
    check(cls.__name__, cls(max_epochs=2))


@pytest.mark.parametrize("cls", EVERY)
def test_every_declared_parameter_is_a_documented_keyword(cls):
    signature = inspect.signature(cls).parameters
    bases = [base for base in cls.__mro__ if dataclasses.is_dataclass(base)]
    declared = {name for base in bases for name in inspect.get_annotations(base) if name[0] != "_"}
    assert declared == set(signature)
    assert {parameter.kind for parameter in signature.values()} == {inspect.Parameter.KEYWORD_ONLY}
    assert [name for name in signature if name not in cls.__doc__] == []
