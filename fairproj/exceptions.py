"""Warnings that can be filtered, or turned into errors, by class."""

__all__ = ["FairnessWarning", "NoSensitiveFeaturesWarning"]


class FairnessWarning(UserWarning):
    """The result may not be as fair, or as meaningful, as it looks.

    Examples
    --------
    To stop a job at a limit that is not met, make the warning an error:

    >>> import warnings
    >>> from sklearn.linear_model import LogisticRegression
    >>> from fairproj import FairClassifier
    >>> from fairproj.datasets import make_applicants
    >>> from fairproj.exceptions import FairnessWarning
    >>> from fairproj.limits import ImpactRatio
    >>> frame, repaid = make_applicants(100, random_state=0)
    >>> model = FairClassifier(LogisticRegression(), limits=ImpactRatio(0.95), cv=2, random_state=0)
    >>> with warnings.catch_warnings(action="error", category=FairnessWarning):
    ...     model.fit(frame[["income"]] / 1e4, repaid, sensitive_features=frame["sex"])
    Traceback (most recent call last):
    fairproj.exceptions.FairnessWarning: ImpactRatio(0.95) is not met...
    """


class NoSensitiveFeaturesWarning(FairnessWarning):
    """An estimator was fitted without attributes, so nothing constrains it.

    Examples
    --------
    >>> import warnings
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from fairproj import FairRegressor
    >>> from fairproj.exceptions import NoSensitiveFeaturesWarning
    >>> with warnings.catch_warnings(action="ignore", category=NoSensitiveFeaturesWarning):
    ...     control = FairRegressor(Ridge()).fit(*load_diabetes(return_X_y=True))
    >>> len(control.limits_)
    0
    """
