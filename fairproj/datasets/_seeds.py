"""From scikit-learn's `random_state` to a generator."""

import numpy as np
from sklearn.utils import check_random_state


def make_generator(random_state: int | np.random.RandomState | None) -> np.random.Generator:
    # check_random_state(None) would advance numpy's global generator.
    seed = None if random_state is None else check_random_state(random_state).randint(2**31 - 1)
    return np.random.default_rng(seed)
