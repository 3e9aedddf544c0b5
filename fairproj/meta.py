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
from fairproj._base.predictor import (
    FIELDS,
    Classifying,
    Predictor,
    Regressing,
    Selecting,
    check_rows,
)
from fairproj._base.reading import check_columns, check_not_attributes, selection_of, target_of
from fairproj._cloning import adapted
from fairproj._crossfit.frozen import warn_if_memorised
from fairproj._crossfit.members import Models, rows_of
from fairproj._crossfit.models import is_frozen, preprocessing
from fairproj._crossfit.reading_out import read_out_folds
from fairproj._crossfit.routes import Route, find_route, requested_route, warn_if_groups_are_split
from fairproj._crossfit.tasks import attribute_tasks, target_task
from fairproj._crossfit.validation import with_validation
from fairproj._crossfit.view import Screened, View
from fairproj._data.containers import column_names, for_scikit_learn, without
from fairproj._data.folds import folds_of_cv
from fairproj._data.frames import count_rows, preview
from fairproj._data.labels import Labels, read_labels
from fairproj._data.table import as_table
from fairproj._data.weights import read_weights
from fairproj._learners import HeldOut, Learner, Sample, TrainingData
from fairproj._learners.linear import TABLE_PENALTY, LinearView
from fairproj._limits.advice import report
from fairproj._limits.binding import bind, read_limits
from fairproj._refit.requirements import check_refittable
from fairproj._refit.search import Search
from fairproj.limits import Correlation, Limit

__all__ = ["FairClassifier", "FairRegressor"]

_FAR = (
    "some of these rows have far values, well outside the range of the training data; your model "
    "uses them but the adjustment for the limits ignores them, so correct or drop those rows"
)
_ONLY_REFITTED = ("estimator_", "threshold_", "_favoured")
_ONLY_SOLVED = ("_learners", "_rule", "_footprint", "_uses_one_fold")


@dataclass(repr=False, eq=False)
class _Fair(MetaEstimatorMixin, Predictor):
    """Predict {what} with any scikit-learn model, under limits that hold on new rows.

    The model is fitted once for each fold, and so are models that predict the attributes from X. A
    post-processing step then adjusts its out-of-fold predictions as little as the limits allow.
    Predictions average the folds' models, are never random, and need no attributes. With `refit`,
    the result is one fitted clone of the model, which needs no post-processing.

    Parameters
    ----------
    estimator : estimator, default=None
        Any model, Pipeline or search. None is a boosting model that takes a frame as it comes, or
        a linear model for a wide sparse matrix. A ``FrozenEstimator`` is used as it is, so fit on
        rows that it has not seen.
    limits : limit or list of limits, default=None
        From `fairproj.limits`. All of them are held at once. None is ``Correlation(0.01)``.
    refit : bool, default=False
        Make ``estimator_``, a single fit of `estimator` that keeps the limits by itself, and keep
        no model of the attributes. It takes `Correlation` and the four limits on rates. A
        classifier must have two classes, ``predict_proba`` and ``sample_weight``.
    cv : int or splitter, default=5
        The folds. Given a number, they are stratified by y and keep ``groups`` together.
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
        The model of y for each fold, unless `refit` is set. With ``estimator=None`` these take
        an internal encoding of X, and not X itself.
    estimator_ : estimator
        With `refit`, the model that predicts.
    threshold_ : float
        With `refit`, a classifier selects where ``estimator_``'s probability of ``pos_label`` is
        above this.
    {fitted_attributes}
    """

    _fields = (*FIELDS, "_seed", "_view", *_ONLY_REFITTED)

    limits_ = property(reprojection.limits_)
    reproject = reprojection.reproject

    estimator: Any = None
    _: KW_ONLY
    limits: Limit | Sequence[Limit] | None = None
    refit: bool = False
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
        """Fit the models to each fold, and adjust their predictions to meet the limits.

        Parameters
        ----------
        X : array-like, DataFrame, or whatever `estimator` takes
            The inputs.
        y : array-like of shape (n_samples,)
            The target.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_attributes)
            Continuous, binary and categorical attributes in any mix. Leave it out if
            ``sensitive_columns`` is set. A row that lacks an attribute still trains the model.
            Each limit is measured on the rows whose attribute is known.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, in the models and in the limits.
        groups : array-like of shape (n_samples,), default=None
            Each row's person or family. The rows of one group stay in one fold, and confidence
            intervals allow for the correlation between them.
        **params
            Passed to the ``fit`` of `estimator`; under metadata routing, it must request them.
            Give an ``eval_set`` as you give X and y: its ``sensitive_columns`` are dropped.
        """
        given = {"sample_weight": sample_weight, "groups": groups, "params": params}
        return self._fit(X, y, sensitive_features, **given)

    @property
    def estimators_(self) -> list[Any]:
        if hasattr(self, "estimator_"):
            raise AttributeError("A fit with refit=True keeps one model, which is estimator_.")
        return self._models.members[0]["models"]

    def get_metadata_routing(self) -> MetadataRouter:
        """Ask for what `fit` uses, and pass on what `estimator` asks for."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if self.estimator is None or is_frozen(self.estimator):
            return router
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=adapted(self.estimator), method_mapping=mapping)

    def _limits(self) -> list[Limit]:
        limits = read_limits(Correlation(0.01) if self.limits is None else self.limits)
        if on_code := [limit for limit in limits if limit._bounds_code]:
            raise ValueError(
                f"{on_code[0]!r} bounds a code, which is what transform returns, and "
                f"{type(self).__name__} has no transform. Put FairTransformer before your model in "
                "a Pipeline."
            )
        return limits

    def _prepare(self, X: Any, y: Any, given: dict[str, Any]) -> tuple[TrainingData, list[Learner]]:
        self._check_estimators()
        X, limits = self._features_of(X, must_be_table=self.estimator is None), self._limits()
        weights = read_weights(given["sample_weight"], count_rows("X", X))
        route = self._route(given.pop("params"), given | {"sample_weight": weights})
        X, labels = read_labels(X, y, **given, classes=is_classifier(self), gaps="keep")
        if weights is not None and labels.kept is not None:
            route = route._replace(params=rows_of(route.params, labels.kept, len(weights)))
        check_columns(self, X, reset=True)
        params = with_validation(route.params, self._validation_features, lambda y: y)

        self._seed = seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        self._view = view = View.learn(X, labels, self.estimator)
        data = self._with_folds(view.read(X, for_model=False), labels)
        target = target_task(route._replace(params=params), view, labels, seed)
        if is_frozen(self.estimator):
            warn_if_memorised(Models([target]).fit(data), view, data)
        others = attribute_tasks(
            self.attribute_estimator, self.estimator, view, labels, limits, seed
        )
        linear = LinearView([(view.width, TABLE_PENALTY)])
        return data, [Models([target, *others], self.n_jobs), linear]

    def _learn(self, data: TrainingData, candidates: list[Any]) -> None:
        for name in _ONLY_SOLVED if self.refit else _ONLY_REFITTED:
            self.__dict__.pop(name, None)
        if not self.refit:
            super()._learn(data, candidates)
            return
        limits, selection = self._limits(), selection_of(self, data.labels.target)
        check_refittable(self.estimator, candidates[0].tasks[0].route, limits, data)
        check_rows(self, data, limits)
        (models, linear), checks = candidates, bind(limits, data.labels, selection.favoured)
        found = Search(data, models, linear, checks, selection).run()
        self.estimator_, self._report = found.fits.model, report(found, [found.note])
        if selection.favoured is not None:
            self.threshold_, self._favoured = found.threshold, selection.favoured

    def _for_refitted(self, X: Any) -> Any:
        """Return X as `estimator_` takes it."""
        self._view.warn_of_far(X := self._checked(X))
        return X

    def _check_estimators(self) -> None:
        if not isinstance(self.refit, bool | np.bool_):
            raise ValueError(f"refit must be True or False; got {self.refit!r}.")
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
                "attributes are predicted from X's columns. Pass the features as X, and let the "
                'model compute its kernel or distances, as with kernel="rbf".'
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

    def _validation_features(self, X: Any) -> Any:
        X = for_scikit_learn(without(X, self._not_features))
        is_too_wide = np.shape(X)[1:] > (getattr(self, "n_features_in_", np.inf),)
        if self._not_features and is_too_wide and not preprocessing(self.estimator):
            raise ValueError(
                f"The validation set has {np.shape(X)[1]} columns, but the model is fitted to "
                f"{self.n_features_in_}, since it does not see the sensitive_columns "
                f"{preview(self._not_features)}. Drop those from it, or pass it as a DataFrame."
            )
        return X

    def _route(self, params: dict[str, Any], own: dict[str, Any]) -> Route:
        """Return the way to call the `fit` of the user's model."""
        model, weights, groups = self.estimator, own["sample_weight"], own["groups"]
        if model is None or is_frozen(model):
            if params:
                raise ValueError(
                    f"fit was given {sorted(params)}, but has no estimator to fit. Such arguments "
                    "go to an estimator of your own that is not frozen, so leave them out."
                )
            return Route(model, {})
        if groups is not None:
            warn_if_groups_are_split(model)
        if not get_config()["enable_metadata_routing"]:
            is_steered = self.refit and is_classifier(self)
            return find_route(model, weights, groups, params, is_steered=is_steered)
        given = {name: value for name, value in own.items() if value is not None}
        routed = process_routing(self, "fit", **given, **params)
        return requested_route(model, dict(routed["estimator"]["fit"]))

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        is_table = bool(self._view.columns) and not column_names(X)
        X = self._features_of(X, must_be_table=is_table or self.estimator is None)
        check_not_attributes(self, X)
        check_columns(self, X, reset=False)
        return X

    def _read(self, X: Any) -> Sample:
        X = self._checked(X)
        return self._view.read(X, for_model=not all(m["on_matrix"] for m in self._models.members))

    def _rule_on(self, sample: Sample) -> np.ndarray:
        models = self._models.of_fold(0) if self._uses_one_fold else self._models
        return read_out_folds(
            self._rule, models, self._learners[1], sample, target_of(self).scale or 1
        )

    def _doubt(self, held_out: HeldOut) -> str:
        is_far = bool(self._models.start) and isinstance(held_out.sample, Screened)
        return super()._doubt(held_out) or _FAR * is_far

    def _with_folds(self, sample: Sample, labels: Labels) -> TrainingData:
        return TrainingData(sample, labels, folds_of_cv(self.cv, sample.X, labels, self._seed))

    def _marks(self, sample: Sample) -> np.ndarray:
        return sample.view if sample.view.size else self._models.of_target().predict(sample)

    @property
    def _models(self) -> Any:
        return self._learners[0]

    def _blank_learners(self) -> list[Learner]:
        return [Models(), LinearView([])]

    def __sklearn_clone__(self) -> Self:
        same = object.__new__(type(self))
        models = {name: getattr(self, name) for name in ("estimator", "attribute_estimator")}
        same.__dict__ = vars(self) | adapted(models)
        return super(_Fair, same).__sklearn_clone__()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        takes = replace(tags.input_tags, allow_nan=True, sparse=True, categorical=True)
        if _is_estimator(self.estimator):
            own = get_tags(self.estimator)
            takes = replace(own.input_tags, pairwise=False)
            tags.target_tags.positive_only = own.target_tags.positive_only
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

    def predict(self, X: Any) -> np.ndarray:
        """Predict y, in its own units."""
        if hasattr(self, "estimator_"):
            return self.estimator_.predict(self._for_refitted(X))
        return super().predict(X)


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

    def predict(self, X: Any) -> np.ndarray:
        """Predict one of ``classes_``: the most probable, unless a selection rate is set."""
        if not hasattr(self, "estimator_"):
            return super().predict(X)
        return self.classes_[np.where(self._lead(X) > 0, self._favoured, 1 - self._favoured)]

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the scores that `predict` decides by.

        With two classes it takes the second where the score is above 0; with more, the largest.
        """
        if not hasattr(self, "estimator_"):
            return super().decision_function(X)
        return self._lead(X) if self._favoured else np.nextafter(-self._lead(X), 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        own = get_tags(self.estimator).classifier_tags if _is_estimator(self.estimator) else None
        tags.classifier_tags.multi_class = not self.refit and (own is None or own.multi_class)
        return tags

    def _outputs(self, X: Any) -> np.ndarray:
        if not hasattr(self, "estimator_"):
            return super()._outputs(X)
        return self.estimator_.predict_proba(self._for_refitted(X))

    def _lead(self, X: Any) -> np.ndarray:
        """Return by how much the favourable class's probability is above the threshold."""
        return np.asarray(self._outputs(X), dtype=np.float64)[:, self._favoured] - self.threshold_
