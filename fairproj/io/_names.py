"""What the name of a neuroimaging file says about it."""

import re
from pathlib import Path

_HEMISPHERE = re.compile(r"(?:^|[._-])([lr])h(?:[._-]|$)|(?:hemi-|\.)([lr])[._]", re.IGNORECASE)
_FREESURFER_NAME = re.compile(
    r"(^|[._-])[lr]h\."
    r"|\.(surf|pial|white|smoothwm|orig|inflated|sphere|curv|thickness|area|volume|sulc)$"
)
# Anything may follow "lh.", so the suffixes that mean another format have to be listed.
_OTHER_SUFFIX = re.compile(
    r"\.(annot|asc|bak|csv|ctab|dat|fcsv|gii|gifti|glb|gz|h5|html|jpg|json|label|log|mat|mgh|mgz"
    r"|nii|np[yz]|obj|off|pdf|pkl|ply|png|stats|stc|stl|tps|tsv|txt|vt[kpu]|w|xlsx|zip)$"
)


def hemisphere(path: Path) -> str | None:
    """Return "Left" or "Right" for the names that FreeSurfer, BIDS and the HCP give."""
    if match := _HEMISPHERE.search(path.name):
        return {"l": "Left", "r": "Right"}[(match[1] or match[2]).lower()]
    return None


def has_freesurfer_name(path: Path) -> bool:
    name = path.name.lower()
    return bool(_FREESURFER_NAME.search(name)) and not _OTHER_SUFFIX.search(name)


def is_neuroimaging(path: Path) -> bool:
    suffixes = (".gii", ".gii.gz", ".mgh", ".mgz")
    return has_freesurfer_name(path) or path.name.lower().endswith(suffixes)
