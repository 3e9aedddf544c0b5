"""Any scikit-learn model, held to limits. Nothing here imports torch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from fairproj._base import reprojection
from fairproj._base.docstrings import shared_docs
from fairproj._base.predictor import FIELDS, Classifying, Predictor, Regressing, Selecting
from fairproj._base.reading import check_columns
from fairproj._crossfit.frozen import warn_if_memorised
from fairproj._crossfit.members import Models, rows_of
from fairproj._crossfit.models import is_frozen, unrouted, warn_if_groups_are_split
from fairproj._crossfit.tasks import attribute_tasks, target_task
from fairproj._crossfit.view import View
from fairproj._data.containers import column_names, for_scikit_learn, without
from fairproj._data.folds import folds_of_cv
from fairproj._data.frames import count_rows
from fairproj._data.labels import Labels, read_labels
from fairproj._data.table import as_table
from fairproj._data.weights import read_weights
from fairproj._learners import Learner, Sample, TrainingData
from fairproj._learners.linear import TABLE_PENALTY, LinearView
from fairproj._limits.binding import read_limits
from fairproj._limits.rule import read_out
from fairproj.limits import Correlation, Limit

__all__ = ["FairClassifier", "FairRegressor"]


@dataclass(repr=False, eq=False)
class _Fair(MetaEstimatorMixin, Predictor):
    """Predict {what} with any scikit-learn model, under limits that hold on new rows.

    The model is fitted once for each fold, beside models that guess the attributes from X. A last
    step is solved under the limits on their out-of-fold outputs and, where X is a table, on a
    linear view of it. Predictions average the folds, are never random, and need no attributes.

    Parameters
    ----------
    estimator : estimator, default=None
        Any model, Pipeline or search. None is a boosting model that takes a frame as it comes, or
        a linear model for a wide sparse matrix. A ``FrozenEstimator`` is used as it is, so fit on
        rows that it has not seen.
    limits : limit or list of limits, default=None
        From `fairproj.limits`. They hold together. None is ``Correlation(0.01)``.
    cv : int or splitter, default=5
        The folds. A number of them is stratified by y, and keeps ``groups`` together.
    attribute_estimator : classifier or regressor, default=None
        Predicts the attributes from X. None is boosting on a table and, on text or sparse input,
        a linear model behind the preprocessing steps of `estimator`.
    {selection}
    sensitive_columns : list of str, default=None
        Columns or index levels of X that hold the attributes, in place of ``sensitive_features``.
        No model sees them, and ``predict`` does not need them.
    n_jobs : int, default=None
        How many models to fit at once.
    random_state : int, RandomState or None, default=None
        Seeds the folds, and any of the models that has no seed of its own.

    Attributes
    ----------
    {fitted_limits}
    estimators_ : list
        The model of y for each fold. The default one reads an encoded X.
    {fitted_attributes}
    """

    _fields = (*FIELDS, "_seed", "_view")

    limits_ = property(reprojection.limits_)
    reproject = reprojection.reproject

    estimator: Any = None
    _: KW_ONLY
    limits: Limit | Sequence[Limit] | None = None
    cv: Any = 5
    attribute_estimator: Any = None
    sensitive_columns: Sequence[str] | None = None
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        sensitive_features: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Cross-fit the models, and solve the last step under the limits.

        Parameters
        ----------
        X : array-like, DataFrame, or whatever `estimator` takes
            The inputs.
        y : array-like of shape (n_samples,)
            The target.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_attributes)
            Continuous, binary and categorical attributes in any mix. Leave it out if
            ``sensitive_columns`` is set. A row that lacks an attribute still trains the model, and
            each limit is held on the rows that have its own.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, in the models and in the limits.
        groups : array-like of shape (n_samples,), default=None
            Each row's person or family. The rows of one group stay in one fold, and a margin
            allows for their being alike.
        **params
            For the ``fit`` of `estimator`: as they are or, under metadata routing, as requested.
        """
        given = {"sample_weight": sample_weight, "groups": groups, "params": params}
        return self._fit(X, y, sensitive_features, **given)

    @property
    def estimators_(self) -> list[Any]:
        return self._models.members[0]["models"]

    def get_metadata_routing(self) -> MetadataRouter:
        """Ask for what `fit` uses, and pass on what `estimator` asks for."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if self.estimator is None or is_frozen(self.estimator):
            return router
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def _limits(self) -> list[Limit]:
        limits = read_limits(Correlation(0.01) if self.limits is None else self.limits)
        if on_code := [limit for limit in limits if limit._bounds_code]:
            raise ValueError(
                f"{on_code[0]!r} bounds a code, and {type(self).__name__} makes none. Put "
                "FairTransformer before your model in a Pipeline."
            )
        return limits

    def _prepare(self, X: Any, y: Any, given: dict[str, Any]) -> tuple[TrainingData, list[Learner]]:
        self._check_estimators()
        X, limits = self._features_of(X, must_be_table=self.estimator is None), self._limits()
        weights = read_weights(given["sample_weight"], count_rows("X", X))
        params = self._for_estimator(given.pop("params"), given | {"sample_weight": weights})
        X, labels = read_labels(X, y, **given, classes=is_classifier(self), gaps="keep")
        if weights is not None and labels.kept is not None:
            params = rows_of(params, labels.kept, len(weights))
        check_columns(self, X, reset=True)

        self._seed = seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        self._view = view = View.learn(X, labels, self.estimator)
        data = self._with_folds(view.read(X, for_model=False), labels)
        target = target_task(self.estimator, view, labels, params, seed)
        if is_frozen(self.estimator):
            warn_if_memorised(Models([target]).fit(data), view, data)
        others = attribute_tasks(
            self.attribute_estimator, self.estimator, view, labels, limits, seed
        )
        linear = LinearView([(view.width, TABLE_PENALTY)])
        return data, [Models([target, *others], self.n_jobs), linear]

    def _check_estimators(self) -> None:
        kind = get_tags(self).estimator_type
        model, guesser = self.estimator, self.attribute_estimator
        if not (model is None or (_is_estimator(model) and get_tags(model).estimator_type == kind)):
            raise ValueError(
                f"estimator must be None or a scikit-learn {kind}, such as a Pipeline that ends in "
                f"one; got {model!r}. Limits go in limits=."
            )
        if any(_is_estimator(m) and get_tags(m).input_tags.pairwise for m in (model, guesser)):
            raise ValueError(
                "A model of precomputed kernels or distances cannot be held to a limit, since the "
                "last step reads X's columns as features. Let the model compute them from X."
            )
        if not (guesser is None or (_is_estimator(guesser) and not is_frozen(guesser))):
            raise ValueError(
                "attribute_estimator must be None, or a scikit-learn classifier or regressor that "
                f"can be fitted to each attribute; got {guesser!r}."
            )

    def _features_of(self, X: Any, *, must_be_table: bool) -> Any:
        X = for_scikit_learn(without(X, self._not_features))
        can_be_cut = hasattr(X, "shape") or isinstance(X, list | tuple)
        return as_table(X) if must_be_table or not can_be_cut else X

    def _for_estimator(self, params: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments of the `fit` of the user's model."""
        if self.estimator is None or is_frozen(self.estimator):
            if params:
                raise ValueError(f"fit was given {sorted(params)}, but has no estimator to fit.")
            return {}
        if own["groups"] is not None:
            warn_if_groups_are_split(self.estimator)
        if not get_config()["enable_metadata_routing"]:
            return unrouted(self.estimator, own["sample_weight"], own["groups"]) | params
        given = {name: value for name, value in own.items() if value is not None}
        return dict(process_routing(self, "fit", **given, **params)["estimator"]["fit"])

    def _read(self, X: Any) -> Sample:
        check_is_fitted(self)
        is_table = bool(self._view.columns) and not column_names(X)
        X = self._features_of(X, must_be_table=is_table or self.estimator is None)
        check_columns(self, X, reset=False)
        return self._view.read(X, for_model=not all(m["on_matrix"] for m in self._models.members))

    def _rule_on(self, sample: Sample) -> np.ndarray:
        start = (self._models.of_fold(0) if self._uses_one_fold else self._models).start(sample)
        return read_out(self._rule, self._features(sample), start and start.as_given)

    def _with_folds(self, sample: Sample, labels: Labels) -> TrainingData:
        return TrainingData(sample, labels, folds_of_cv(self.cv, sample.X, labels, self._seed))

    def _marks(self, sample: Sample) -> np.ndarray:
        return sample.view if sample.view.size else self._models.of_target().predict(sample)

    @property
    def _models(self) -> Any:
        return self._learners[0]

    def _blank_learners(self) -> list[Learner]:
        return [Models(), LinearView([])]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        takes = replace(tags.input_tags, allow_nan=True, sparse=True, categorical=True)
        if _is_estimator(self.estimator):
            own = get_tags(self.estimator)
            takes = replace(own.input_tags, pairwise=False)
            tags.target_tags.positive_only = own.target_tags.positive_only
            if tags.classifier_tags and own.classifier_tags:
                tags.classifier_tags.multi_class = own.classifier_tags.multi_class
        if _is_estimator(self.attribute_estimator):  # it gets the same X
            also = get_tags(self.attribute_estimator).input_tags
            takes.allow_nan &= also.allow_nan
            takes.sparse &= also.sparse
            takes.positive_only |= also.positive_only
        tags.input_tags = takes
        return tags

    def _pack(self, state: dict[str, Any]) -> dict[str, Any]:
        if view := state["fitted"].get("_view"):
            state["fitted"]["_view"] = view.save()
        return super()._pack(state)

    def _from_format_2(self, fitted: dict[str, Any]) -> dict[str, Any]:
        if members := fitted.pop("_members", None):
            models, linear = {"name": "models", "members": members}, {"name": "linear", "scale": 1}
            fitted["_learners"] = [models, linear]
        return fitted

    def _unpack(self, fitted: dict[str, Any]) -> dict[str, Any]:
        return fitted | {"_view": View.load(fitted["_view"])} if "_view" in fitted else fitted


def _is_estimator(model: Any) -> bool:
    return hasattr(model, "__sklearn_tags__") and not isinstance(model, type)


@shared_docs
class FairRegressor(Regressing, _Fair):
    """
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> frame, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = FairRegressor(Ridge(), sensitive_columns=["age"], random_state=0).fit(frame, y)
    >>> model.limits_[["attribute", "bound", "met"]]
      attribute  bound   met
    0       age   0.01  True
    """


@shared_docs
@dataclass(repr=False, eq=False)
class FairClassifier(Selecting, Classifying, _Fair):
    """
    >>> from fairproj.datasets import make_applicants
    >>> from fairproj.limits import ImpactRatio
    >>> frame, repaid = make_applicants(3000, random_state=0)
    >>> limit = ImpactRatio(0.8, attributes="sex")
    >>> model = FairClassifier(limits=limit, sensitive_columns=["sex", "race"], random_state=0)
    >>> model.fit(frame, repaid).limits_[["attribute", "bound", "met"]]
      attribute  bound   met
    0       sex    0.8  True
    """
