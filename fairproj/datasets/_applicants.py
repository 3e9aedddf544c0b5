"""Simulated loan applicants, whose features are proxies for sex and race."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from fairproj._arguments import check_number
from fairproj.datasets._seeds import make_generator

# Letters, so that the simulation says nothing of any real group.
_RACES, _RACE_SHARES = ["A", "B", "C"], [0.6, 0.25, 0.15]
_DISADVANTAGE = np.array([0.0, 0.7, 1.0])
_DISTRICTS = ["north", "west", "east", "riverside", "south", "harbour"]
_DISTRICT_LOGITS = np.array([[3, 3, 0, 0, -0.5, -0.5], [0, 0, 3, 3, 0, 0], [0, 0, 0, 0, 3, 3]])
_OCCUPATIONS = ["trades", "transport", "technical", "sales", "office", "care"]
_OCCUPATION_LOGITS = np.array([[2, 1.6, 1.6, 0.6, -0.4, -1.5], [-1.5, -1.2, 0, 0.6, 2, 2.2]])


def make_applicants(
    n_samples: int = 10_000, *, random_state: int | np.random.RandomState | None = None
) -> tuple[pd.DataFrame, pd.Series]:
    """Simulate loan applicants, and whether each repaid. They describe no real population.

    Repayment depends on income, debt, credit score and years employed. Women, and races B and C,
    are simulated with worse values of some of these on average, so a model that never sees sex or
    race still approves them less often. Occupation is a proxy for sex, and district for race.

    Parameters
    ----------
    n_samples : int, default=10000
        The number of applicants.
    random_state : int, RandomState or None, default=None
        Chooses the sample. The population is the same for every seed.

    Returns
    -------
    frame : DataFrame
        The numbers ``income``, ``loan_amount``, ``debt_to_income``, ``credit_score`` and
        ``years_employed``; the strings ``housing``, ``occupation`` and ``district``; and the
        attributes ``sex`` and ``race``. About 5% of each of ``credit_score``, ``years_employed``
        and ``housing`` is missing. Races A, B and C are 60%, 25% and 15% of the rows.
    repaid : Series
        1 for the applicants who repaid, about 40%, and 0 for the others.

    Examples
    --------
    >>> from fairproj.datasets import make_applicants
    >>> frame, repaid = make_applicants(500, random_state=0)
    >>> frame.shape
    (500, 10)
    >>> sorted(set(frame["race"]))
    ['A', 'B', 'C']
    """
    check_number("n_samples", n_samples, 1, whole=True)
    rng = make_generator(random_state)
    female = rng.binomial(1, 0.48, n_samples)
    race = rng.choice(len(_RACES), n_samples, p=_RACE_SHARES)
    behind = _DISADVANTAGE[race]

    means, *noise = rng.standard_normal((7, n_samples))
    earnings = 0.6 * means + 0.8 * noise[0] - 0.8 * female - 0.3 * behind
    credit = 0.6 * means + 0.8 * noise[1] - 0.6 * behind
    tenure = 0.3 * means + 0.95 * noise[2] - 0.45 * female
    debt = -0.3 * means + 0.95 * noise[3] + 0.15 * behind
    wealth = 0.5 * means + noise[4] - 0.4 * behind
    income = 58_000 * np.exp(0.4 * earnings)
    log_odds = 0.17 + 0.9 * earnings + credit + 0.4 * tenure - 0.5 * debt - 0.5 * (debt > 1)

    frame = pd.DataFrame(
        {
            "income": income.round(-2),
            "loan_amount": (0.25 * income * np.exp(0.5 * noise[5])).round(-2),
            "debt_to_income": expit(0.55 * debt - 0.9).round(3),
            "credit_score": (690 + 55 * credit).clip(300, 850).round(),
            "years_employed": (6 * np.exp(0.6 * tenure)).clip(max=45).round(1),
            "housing": np.array(["rent", "mortgage", "own"])[np.digitize(wealth, [-0.3, 1])],
            "occupation": _draw_levels(_OCCUPATIONS, _OCCUPATION_LOGITS[female], rng),
            "district": _draw_levels(_DISTRICTS, _DISTRICT_LOGITS[race], rng),
            "sex": np.array(["male", "female"])[female],
            "race": np.array(_RACES)[race],
        }
    )
    for name in ("credit_score", "years_employed", "housing"):
        frame[name] = frame[name].mask(rng.random(n_samples) < 0.05)
    return frame, pd.Series(rng.binomial(1, expit(log_odds)), name="repaid")


def _draw_levels(levels: list[str], logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.array(levels)[rng.multinomial(1, softmax(logits, axis=1)).argmax(1)]
