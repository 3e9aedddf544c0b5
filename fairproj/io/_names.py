"""What the name of a neuroimaging file says about it."""

import re
from pathlib import Path

# The conventions of FreeSurfer, BIDS and the Human Connectome Project: lh., hemi-L and .L.
_HEMISPHERE = re.compile(
    r"(?i:(?:^|[._-])([lr])h(?:[._-]|$)|hemi-([lr])[._])|\.([LR])[._]|^([LR])\."
)
_WORD, _LETTER = re.compile(r"\b(left|right|lh|rh)\b"), re.compile(r"\b([lr])\b")
# How the names of the brain's other structures begin, and their usual short forms.
_NOT_CORTEX = re.compile(
    r"\b(accumb|amyg|brainstem|caudate|cerebell|claustr|dentate|diencephal|forni|hipp|hypothal"
    r"|nucleus|pallid|putam|striat(um|al)|subcort|subicul|thal|ventric)"
    r"|\b(accu|caud|cereb|hpc|nacc?|pall|puta|stem|stn|suit)\b"
)
_FREESURFER_NAME = re.compile(
    r"(^|[._-])[lr]h\."
    r"|\.(surf|pial|white|smoothwm|orig|inflated|sphere|curv|thickness|area|volume|sulc)$"
)
# Anything may follow "lh.", so the suffixes that mean another format have to be listed.
_OTHER_SUFFIX = re.compile(
    r"\.(annot|asc|bak|csv|ctab|dat|fcsv|gii|gifti|glb|gz|h5|html|jpg|json|label|log|mat|mgh|mgz"
    r"|nii|np[yz]|obj|off|pdf|pkl|ply|png|stats|stc|stl|tps|tsv|txt|vt[kpu]|w|xlsx|zip)$"
)


def hemispheres(paths: list[Path]) -> list[str | None]:
    """Return "Left", "Right" or None for each of a folder's files, going by their names."""
    sides = [_side(_HEMISPHERE, path.name) or _side(_WORD, _words(path)) for path in paths]
    # A lone letter may be an initial or an ID, so it counts only if every name has a side.
    letters = [
        side or _side(_LETTER, _words(path)) for side, path in zip(sides, paths, strict=True)
    ]
    return letters if all(letters) else sides


def cortical_hemisphere(path: Path) -> str | None:
    """Return the side that a name gives by convention, unless it names another structure."""
    return None if _NOT_CORTEX.search(_words(path)) else _side(_HEMISPHERE, path.name)


def has_freesurfer_name(path: Path) -> bool:
    name = path.name.lower()
    return bool(_FREESURFER_NAME.search(name)) and not _OTHER_SUFFIX.search(name)


def _side(pattern: re.Pattern[str], text: str) -> str | None:
    if match := pattern.search(text):
        return {"l": "Left", "r": "Right"}["".join(match.groups("")).lower()[0]]
    return None


def _words(path: Path) -> str:
    """Split a name at signs, digits and capitals: s1_thickLeft gives "s thick left"."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", path.name)).lower()
