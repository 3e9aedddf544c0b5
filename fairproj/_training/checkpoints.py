"""One fit's checkpoint, which is either absent or whole, and loads without running code."""

from __future__ import annotations

import io
import os
import pickle
import uuid
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

FORMAT_VERSION = 2
_SKIPPED = object()


class Checkpoint:
    """The file is named by a fingerprint of the fit, so that fits can share a folder."""

    def __init__(self, folder: str | os.PathLike[str], fingerprint: str) -> None:
        self.fingerprint = fingerprint
        self.path = Path(folder).expanduser() / f"{fingerprint}.pt"
        self.version = FORMAT_VERSION  # a resumed fit keeps its checkpoint's format

    def load(self) -> dict[str, Any] | None:
        """Return the state that was last saved, if any."""
        try:
            content = self.path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        try:
            # torch writes checksums, but does not check them.
            if zipfile.ZipFile(io.BytesIO(content)).testzip():
                raise zipfile.BadZipFile("a checksum is wrong")
            saved = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
            version, fingerprint = saved["format_version"], saved["fingerprint"]
        except (
            zipfile.BadZipFile,
            pickle.UnpicklingError,
            EOFError,
            LookupError,
            RuntimeError,
            TypeError,
            ValueError,
        ) as error:
            raise self._unusable("is damaged") from error
        if version > FORMAT_VERSION:
            raise ValueError(
                f"The checkpoint {self.path} is in format {version}, and this version of fairproj "
                f"reads up to format {FORMAT_VERSION}. Upgrade fairproj to resume it."
            )
        if fingerprint != self.fingerprint:
            raise self._unusable("belongs to another fit")
        self.version = version
        return saved["state"]

    def predates_filters(self) -> bool:
        """Whether it is of format 1, whose networks have no fixed layers."""
        return self.load() is not None and self.version == 1

    def save(self, state: dict[str, Any]) -> None:
        content = io.BytesIO()
        header = {"format_version": self.version, "fingerprint": self.fingerprint}
        torch.save({**header, "state": state}, content)
        partial = self.path.with_suffix(f".{uuid.uuid4().hex}.partial")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(content.getbuffer())
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, self.path)
        except OSError as error:
            raise OSError(
                error.errno,
                f"Cannot write a checkpoint in {self.path.parent}: {error.strerror}. Any earlier "
                "one is intact. Make room or choose another checkpoint_dir, and fit again.",
            ) from error
        finally:
            if partial.exists():
                partial.unlink()

    def _unusable(self, why: str) -> ValueError:
        return ValueError(
            f"The checkpoint {self.path} {why}, and was left as it is. Restore it from a backup, "
            "or delete it to start this fit afresh."
        )


def callback_state(callback: Any) -> dict[str, Any]:
    """Return what a callback has gathered, which by skorch's convention ends in an underscore."""
    gathered = {name: value for name, value in vars(callback).items() if name.endswith("_")}
    parts = {name: value.state_dict() for name, value in gathered.items() if _has_state(value)}
    return {"values": plain_items(gathered), "parts": plain_items(parts)}


def restore_callback(callback: Any, state: dict[str, Any]) -> None:
    vars(callback).update(state["values"])
    for name, saved in state["parts"].items():
        part = getattr(callback, name)
        part.load_state_dict(part.state_dict() | saved)


def plain_items(items: dict[Any, Any]) -> dict[Any, Any]:
    """Return the items that hold only numbers, text and tensors."""
    return {key: kept for key, value in items.items() if (kept := _plain(value)) is not _SKIPPED}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Tensor | int | float | str | None):
        return value
    if isinstance(value, dict):
        return plain_items(value)
    if isinstance(value, list | tuple):
        items = [_plain(item) for item in value]
        return _SKIPPED if any(item is _SKIPPED for item in items) else items
    return _SKIPPED


def _has_state(value: Any) -> bool:
    return hasattr(value, "load_state_dict") and not isinstance(value, type)
