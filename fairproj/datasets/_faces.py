"""Synthetic faces in which the true effect of every trait is known."""

from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.utils import Bunch

from fairproj.datasets._seeds import make_generator

_HALF_WIDTH, _HALF_HEIGHT = 68.0, 90.0
_MOUTH_LEVEL = -43.0
_JAW_PIVOT = np.array([0.0, -10.0, -25.0])

# Gaussian bumps, mirrored about the midline: x, y, spread in x, spread in y and height, in mm.
_RELIEF = {
    "brow": (27, 37, 19, 6, 4),
    "eye socket": (29, 21, 15, 9, -9),
    "eye": (30, 20, 9, 4, 5),
    "cheekbone": (42, -3, 14, 13, 5),
    "bridge": (0, 9, 6, 15, 8),
    "nose": (0, -9, 7.5, 8, 16),
    "nostril": (12, -15, 5, 4.5, 7),
    "upper lip": (0, -36, 15, 5, 7),
    "mouth": (0, _MOUTH_LEVEL, 19, 2.5, -4),
    "lower lip": (0, -49, 13, 4.5, 8),
    "chin": (0, -73, 16, 9, 13),
}

# The spread, in the trait's units, of what a face shows about the true value. Without it every
# trait could be read off the shape exactly, and no model would be tempted by a confounder.
_BLUR = {"bmi": 2.0, "height": 6.0, "female": 0.3, "exposed": 0.5}


def make_faces(
    n_samples: int = 500,
    *,
    resolution: int = 33,
    hinge: float = 0.0,
    noise: float = 0.1,
    random_state: int | np.random.RandomState | None = None,
) -> Bunch:
    """Generate registered faces whose shapes depend on confounded traits.

    A face is the template, plus each trait's effect, plus 108 smooth modes that have nothing to
    do with the traits, plus scanner noise. Each trait shows only partly in the shape. Women are
    shorter, BMI rises with height, and the exposure is commoner in men and at a high BMI.

    Parameters
    ----------
    n_samples : int, default=500
        The number of faces.
    resolution : int, default=33
        Vertices along each side of the grid, at least 3. A face has ``resolution**2`` vertices.
    hinge : float, default=0.0
        The jaw of each face opens by a random angle of up to this many degrees. As it opens,
        a swelling slides from one cheek past the chin to the other. PCA describes the rotation
        with two components, but needs many for the swelling, although one number sets both.
        At 0 the data are linear; at 25 they are hard for a PCA with few components.
    noise : float, default=0.1
        The standard deviation of the noise on each coordinate, in mm.
    random_state : int, RandomState or None, default=None
        Chooses the sample. The template, the effects and the modes are the same for every seed.

    Returns
    -------
    data : sklearn.utils.Bunch
        vertices : float32 array of shape (n_samples, n_vertices, 3)
            In mm, with x to the right, y up and z out of the face.
        faces : int64 array of shape (n_triangles, 3)
            The triangles of an open surface, with their normals pointing outward.
        template : float32 array of shape (n_vertices, 3)
            The average face, with its jaw closed.
        traits : DataFrame
            ``bmi`` in kg/m², ``height`` in cm, and ``female`` and ``exposed`` as 0 or 1.
        effects : dict of float32 arrays of shape (n_vertices, 3)
            For each trait, the displacement of the closed face in mm per unit of that trait
            while the others stay fixed.

    Examples
    --------
    >>> from fairproj.datasets import make_faces
    >>> data = make_faces(10, random_state=0)
    >>> data.vertices.shape
    (10, 1089, 3)
    >>> list(data.traits)
    ['bmi', 'height', 'female', 'exposed']
    """
    for name, count, least in [("n_samples", n_samples, 1), ("resolution", resolution, 3)]:
        if not isinstance(count, Integral) or count < least:
            raise ValueError(f"{name} must be a whole number of at least {least}; got {count!r}.")
    if not 0 <= hinge <= 90:
        raise ValueError(f"hinge must be between 0 and 90 degrees; got {hinge!r}.")
    if not 0 <= noise < np.inf:
        raise ValueError(f"noise must be a finite length in mm, 0 or more; got {noise!r}.")

    rng = make_generator(random_state)
    template = _template(resolution)
    effects = _effects(template)
    traits = _draw_traits(n_samples, rng)
    shown = traits - [24.0, 171.5, 0.5, 0.35] + rng.normal(0, list(_BLUR.values()), traits.shape)
    nuisance = _nuisance_modes(template)
    scores = np.hstack([shown, rng.standard_normal((n_samples, len(nuisance)))])
    modes = np.concatenate([list(effects.values()), nuisance])
    vertices = np.tensordot(scores.astype(np.float32), modes.astype(np.float32), 1)

    # Face by face, so that no temporary is as large as the result.
    for face, openness in zip(vertices, rng.random(n_samples), strict=True):
        face += template
        if hinge:
            face += _jaw_motion(face, template, hinge, openness)
        face += rng.normal(0, noise, face.shape)

    return Bunch(
        vertices=vertices,
        faces=_grid_triangles(resolution),
        template=template.astype(np.float32),
        traits=traits,
        effects={name: effect.astype(np.float32) for name, effect in effects.items()},
    )


def _draw_traits(n_samples: int, rng: np.random.Generator) -> pd.DataFrame:
    female = rng.integers(2, size=n_samples)
    height = rng.normal(178 - 13 * female, 6.5)
    bmi = rng.normal(24 + 0.15 * (height - 171.5), 3.2)
    exposed = rng.binomial(1, expit(0.25 * (bmi - 24) - 1.4 * female - 0.15))
    return pd.DataFrame({"bmi": bmi, "height": height, "female": female, "exposed": exposed})


def _template(resolution: int) -> NDArray:
    """Stretch a square grid over an oval dome and add the features in relief."""
    steps = np.linspace(-1, 1, resolution)
    # Columns crowd about the midline and rows about the mouth, where the detail is.
    across = 0.65 * steps + 0.35 * steps**3
    upward = 0.8 * steps + 0.2 * steps**3 - 0.17 * (1 - steps**2)
    u, v = (grid.ravel() for grid in np.meshgrid(across, upward))
    # At 0.5 the outline would be an ellipse, but the corner triangles would collapse.
    u, v = u * np.sqrt(1 - 0.45 * v**2), v * np.sqrt(1 - 0.45 * u**2)
    dome = 62 * np.sqrt(1.15 - u**2 - 0.75 * v**2)
    points = np.column_stack([_HALF_WIDTH * u * (1 + 0.13 * v), _HALF_HEIGHT * v, dome])
    points[:, 2] += sum(height * _patch(points, *where) for *where, height in _RELIEF.values())
    return points


def _grid_triangles(resolution: int) -> NDArray[np.int64]:
    index = np.arange(resolution**2, dtype=np.int64).reshape(resolution, resolution)
    quads = np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], axis=-1)
    # The other diagonal on one half keeps the surface symmetric.
    quads[:, : resolution // 2] = np.roll(quads[:, : resolution // 2], 1, axis=-1)
    return quads[..., [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)


def _patch(points: NDArray, x: float, y: float, x_spread: float, y_spread: float) -> NDArray:
    """Return a Gaussian weight about (x, y) and its mirror image, which peaks near 1."""
    sides = sum(np.exp(-0.5 * ((points[:, 0] - at) / x_spread) ** 2) for at in {x, -x})
    return sides * np.exp(-0.5 * ((points[:, 1] - y) / y_spread) ** 2)


def _effects(template: NDArray) -> dict[str, NDArray]:
    def move(direction: ArrayLike, *where: float) -> NDArray:
        return _patch(template, *where)[:, None] * np.asarray(direction)

    outward = template / np.linalg.norm(template, axis=1, keepdims=True)
    cheeks = move(outward, 44, -32, 18, 22)
    nose = move([0, -0.2, 1], 0, -5, 10, 15)
    chin = move([0, -0.6, 0.8], 0, -76, 22, 13)
    brow = move([0, 0, 1], 22, 38, 20, 9)
    eyes = move([0, 0, 1], 30, 18, 13, 9)
    lips = move([0, 0, 1], 0, -40, 17, 9)
    return {
        "bmi": 0.4 * cheeks + 0.1 * chin - 0.08 * nose - 0.06 * eyes,
        "height": template * [0.0004, 0.0014, 0] + 0.08 * nose + 0.07 * chin,
        "female": 1.0 * move(outward, 40, -4, 14, 13) - 2.6 * brow - 2.0 * nose - 1.8 * chin,
        "exposed": 1.3 * eyes - 1.8 * lips + move([0, 1.0, -1.0], 0, -10, 9, 9),
    }


def _nuisance_modes(template: NDArray) -> NDArray:
    """Return cosine waves along each axis, weaker as they get finer, in mm per deviation."""
    orders = np.arange(6)
    phase = np.pi / 2 * (template[:, :2] / [_HALF_WIDTH, _HALF_HEIGHT] + 1)
    across, upward = np.cos(orders[:, None] * phase.T[:, None])
    amplitude = 2.2 / (1 + orders[:, None] ** 2 + orders**2)
    amplitude[0, 0] = 0.2  # A shift of the whole face, which registration mostly removes.
    waves = np.einsum("ij,iv,jv->ijv", amplitude, across, upward).reshape(-1, len(template))
    return np.einsum("wv,ac->wavc", waves, np.diag([0.6, 0.7, 1])).reshape(-1, *template.shape)


def _jaw_motion(face: NDArray, template: NDArray, hinge: float, openness: float) -> NDArray:
    x, y, _ = template.T
    # The skin stretches sharply between the lips and gradually over the cheeks.
    angle = np.radians(hinge * openness) * expit((_MOUTH_LEVEL - y) / (2 + 0.2 * np.abs(x)))
    _, up, out = (face - _JAW_PIVOT).T
    sin, cos = np.sin(angle), np.cos(angle)

    bearing = np.pi * (1.5 * openness - 0.75)
    distance = np.hypot(x - 46 * np.sin(bearing), y + 15 + 52 * np.cos(bearing))
    swelling = 0.8 * hinge * np.exp(-0.5 * (distance / 12) ** 2)
    return np.column_stack(
        [np.zeros_like(x), up * (cos - 1) - out * sin, up * sin + out * (cos - 1) + swelling]
    )
