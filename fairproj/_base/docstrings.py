"""The documentation of the parameters and attributes that estimators share."""

import inspect
from typing import TypeVar

from sklearn.base import RegressorMixin

_DOCS = {
    "training": """\
inputs : input kind, default=None
    What X holds, and the networks for it: see `fairproj.inputs`. None is ``Table()``.
max_epochs, batch_size, learning_rate : number or "auto", default="auto"
    "auto" suits the input kind and the number of rows.
early_stopping : bool, default=True
    Stop when the validation loss stalls, and keep the best epoch. False runs every epoch.
validation_fraction : float, default=0.2
    The share of the labelled rows that a network does not train on. Zero holds none out.
callbacks : list of skorch callbacks, default=None
    A fit works on copies, which see ``train_loss``, ``valid_loss`` and the other columns of
    ``history_``.
checkpoint_dir : str or path, default=None
    A folder in which the training is saved after each epoch. The same fit, run again, resumes from
    there. Different fits may share it. ``random_state=None`` then acts as a fixed seed.
device : str or torch.device, default="auto"
    "auto" takes a CUDA GPU if there is one.
random_state : int, RandomState or None, default=None
    An int gives the same model each time on the CPU, and leaves global generators alone.
verbose : int, default=0
    Show a progress bar.""",
    "attributes": """\
sensitive_columns : list of str, default=None
    Columns or index levels of X that hold the attributes, in place of ``sensitive_features``.
    They are never features, and ``predict`` does not need them.
semi_supervised : bool, default=False
    Rows whose y is missing (NaN, None; -1 for a class) train the autoencoder only. In a fit that
    enforces no limits, so do the rows that lack an attribute.""",
    "selection": """\
selection_rate : float, default=None
    The share of rows to select, with the limits held at that cut-off. None uses the cut-off
    that gives the most accurate decisions within the limits.
pos_label : class label, default=None
    The favourable class, whose rates are limited. None is ``classes_[1]`` if there are two
    classes. With more, None limits the rates of each class against the rest.""",
    "control": """\
control_class : class label, default=None
    Measure bias on this class's rows alone, which lets the prediction follow an attribute
    through y. None measures it on all rows.""",
    "fitted_limits": """\
limits_ : DataFrame
    A row for each limit and attribute: the ``bound``, the value ``achieved`` on held-out rows, its
    range on new rows, whether the limit is ``met``, and a ``note`` on whatever fell short.""",
    "limit": """\
limits : limit or list of limits, default=None
    From `fairproj.limits`. They hold together, and take the place of ``max_correlation`` and
    ``criterion``.
max_correlation : float, dict or None, default=0.01
    The limit on the absolute correlation between the output and each attribute column. In a
    dict by attribute, those left out are not limited. None enforces no limit, and trains the
    network exactly as the published method does.""",
    "fitted": """\
history_ : list of dict
    For each epoch, every loss term and the validation rows' quality and correlations.
n_epochs_ : int
    The number of epochs that ran, in the longest stage.
stopped_by_ : {"max_epochs", "stalled", "no_gain", "callback"}
    What ended the training. "no_gain" means that the network did no better than a linear model.
inputs_ : input kind
    A fitted copy of ``inputs``.""",
    "fitted_attributes": """\
sensitive_kinds_ : dict
    How each attribute was read: "continuous", "binary" or "categorical".""",
}

_EXAMPLE = """\
>>> from fairproj.datasets import make_applicants
>>> frame, repaid = make_applicants(300, random_state=0)
>>> X, y = frame[["debt_to_income", "credit_score", "occupation"]], {y}
>>> model = {name}(max_epochs=2, random_state=0)
>>> model = model.fit(X, y, sensitive_features=frame["sex"])
>>> model.predict(X).shape  # with no attributes
(300,)"""

Class = TypeVar("Class", bound=type)


def shared_docs(cls: Class) -> Class:
    """Fill a docstring's ``{placeholders}`` with the text that estimators share.

    A regressor and its classifier take their private base's. Their own is then only the example.
    """
    text, is_regressor = inspect.cleandoc(cls.__doc__ or ""), issubclass(cls, RegressorMixin)
    if text.startswith((">>>", "{example}")):
        text = f"{inspect.getdoc(cls.__bases__[-1])}\n\nExamples\n--------\n{text}"
    y = 'frame["income"]' if is_regressor else "repaid"
    own = {"example": _EXAMPLE.format(name=cls.__name__, y=y), "what": "a class"}
    own |= {"selection": "", "control": "", "what": "a number"} if is_regressor else {}
    for name, part in (_DOCS | own).items():
        text = text.replace(f"{{{name}}}" + "\n" * (not part), part)
    cls.__doc__ = text
    return cls
