"""Warnings that can be filtered, or turned into errors, by class."""

__all__ = ["FairnessWarning", "NoSensitiveFeaturesWarning"]


class FairnessWarning(UserWarning):
    """The result may not be as fair, or as meaningful, as it looks."""


class NoSensitiveFeaturesWarning(FairnessWarning):
    """An estimator was fitted without attributes, so nothing constrains it."""
