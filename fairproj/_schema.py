"""The saved form of estimators and input kinds: a version, the parameters and named fields."""

from __future__ import annotations

import inspect
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import MetadataRequest

FORMAT_VERSION = 4

_ROUTED = ("fit", "score")


class Saved(BaseEstimator):
    """Pickles as a schema, and loads through `__init__`, so a new parameter takes its default.

    `_fields` names the fitted attributes. One that a later version adds needs a default on the
    class, which then serves the files that lack it.
    """

    _fields: ClassVar[tuple[str, ...]] = ()

    def __getstate__(self) -> dict[str, Any]:
        left = dict(vars(self))
        parameters = {name: left.pop(name) for name in self._parameter_names() if name in left}
        fitted = {name: left.pop(name) for name in self._fields if name in left}
        request: Any = left.pop("_metadata_request", None)
        state = {
            "format_version": FORMAT_VERSION,
            "parameters": parameters,
            "fitted": fitted,
            "requests": request and {m: dict(getattr(request, m).requests) for m in _ROUTED},
            # What set_output, a subclass or a user has put here. It is theirs, and never read.
            "foreign": left,
        }
        return self._pack(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An input kind of format 1 has no version.
        if (version := state.get("format_version", 1)) > FORMAT_VERSION:
            raise ValueError(
                f"This model was saved in format {version}, and this version of fairproj reads up "
                f"to format {FORMAT_VERSION}. Upgrade fairproj to load it."
            )
        state = self._from_format_1(dict(state)) if version == 1 else state
        self.__init__(**state["parameters"])  # type: ignore[misc]
        self.__dict__.update(state["foreign"])
        fitted = dict(state["fitted"])
        self.__dict__.update(self._unpack(self._from_format_2(fitted) if version < 3 else fitted))
        if state["requests"]:
            self._metadata_request = _request_of(state["requests"])

    def _pack(self, state: dict[str, Any]) -> dict[str, Any]:
        """Turn whatever in the state is not a plain value into one."""
        return state

    def _unpack(self, fitted: dict[str, Any]) -> dict[str, Any]:
        """Return the attributes that the saved fields stand for."""
        return fitted

    def _from_format_2(self, fitted: dict[str, Any]) -> dict[str, Any]:
        return fitted

    def _from_format_1(self, flat: dict[str, Any]) -> dict[str, Any]:
        """Sort the attributes, which format 1 held side by side."""
        flat.pop("format_version", None)
        return {
            "parameters": {n: flat.pop(n) for n in self._parameter_names() if n in flat},
            "fitted": {name: flat.pop(name) for name in self._fields if name in flat},
            "requests": flat.pop("requests", None),
            "foreign": flat,
        }

    @classmethod
    def _parameter_names(cls) -> list[str]:
        return list(inspect.signature(cls).parameters)


def _request_of(requests: dict[str, dict[str, Any]]) -> MetadataRequest:
    request = MetadataRequest(owner="fairproj")
    for method, aliases in requests.items():
        for name, alias in aliases.items():
            getattr(request, method).add_request(param=name, alias=alias)
    return request
