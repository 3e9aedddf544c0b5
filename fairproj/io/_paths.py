"""Which files to read, and in what order."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from fairproj.io._files import read_file
from fairproj.io._formats import Formats
from fairproj.io._gifti import stated_hemisphere
from fairproj.io._names import hemispheres

_LIST_THEM = (
    "Pass the paths in your table's order, as in [folder / name for name in table['file']]."
)


def list_files(paths: str | PathLike | Iterable[str | PathLike], formats: Formats) -> list[Path]:
    """Return the files in row order, having refused all that can be told without reading."""
    if isinstance(paths, str | PathLike):
        path = _to_path(paths)
        files = _list_folder(path, formats) if path.is_dir() else [path]
    elif isinstance(paths, set | frozenset):
        raise ValueError(
            f"A set of paths has no order, so the rows cannot be matched to a table. {_LIST_THEM}"
        )
    elif isinstance(paths, Iterable):
        files = [_to_path(path) for path in paths]
    else:
        files = [_to_path(paths)]
    if not files:
        raise ValueError("paths is empty. If it came from a glob, check the pattern.")
    if missing := [file for file in files if not file.is_file()]:
        raise ValueError(
            f"There is no file '{missing[0]}' ({len(missing)} of {len(files)} are missing). "
            "Correct the path, or drop its row from your table."
        )
    for file in files:
        formats.of(file)
    return files


def _to_path(path: object) -> Path:
    if not isinstance(path, str | PathLike):
        raise ValueError(f"Expected a path; got {path!r}. Drop the rows that have no file.")
    # Absolute, since joblib's workers outlive a change of working directory.
    return Path(path).expanduser().absolute()


def _list_folder(folder: Path, formats: Formats) -> list[Path]:
    names = sorted(file.name for file in folder.iterdir() if formats.is_listed(file))
    if not names:
        raise ValueError(
            f"'{folder}' holds no {formats.kind} files ({formats}). Subfolders are not searched: "
            "pass a list of paths to read from them."
        )
    [(stem, count)] = Counter(formats.stem(Path(name)) for name in names).most_common(1)
    if count > 1:
        raise ValueError(
            f"'{folder}' holds '{stem}' in {count} formats or kinds, which would be read as "
            f"{count} people. {_LIST_THEM}"
        )
    _check_one_hemisphere([folder / name for name in names if formats.is_neuroimaging(Path(name))])

    by_number = sorted(names, key=_natural_key)
    if disagreement := next(((a, b) for a, b in zip(by_number, names, strict=True) if a != b), ()):
        warnings.warn(
            f"'{disagreement[0]}' is read before '{disagreement[1]}', by number, but sorted() "
            "and most tables sort them the other way, so the rows may not match your table. "
            f"{_LIST_THEM}",
            stacklevel=4,
        )
    return [folder / name for name in by_number]


def _check_one_hemisphere(files: list[Path]) -> None:
    # On a template both hemispheres have as many vertices, so nothing later would notice.
    example = {}
    for file, named in zip(files, hemispheres(files), strict=True):
        is_gifti = file.name.lower().endswith((".gii", ".gii.gz")) and file.is_file()
        stated = read_file(file, stated_hemisphere) if is_gifti else None
        example[stated or named] = file.name
        if "Left" in example and "Right" in example:
            raise ValueError(
                f"'{file.parent}' holds both hemispheres: '{example['Left']}' is a left one and "
                f"'{example['Right']}' a right one, and they would be read as two people. Read "
                f"each hemisphere in a call of its own. {_LIST_THEM}"
            )


def _natural_key(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(32), name)
