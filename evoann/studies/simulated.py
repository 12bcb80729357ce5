"""Seeded stand-ins for the studies' tables. Every number is invented, in round figures fitted to no score."""

from typing import Any

import numpy as np
import pandas as pd

VOWELS, CONSONANTS = "aeiou", "bcdfghklmnprstvwyz"


def badges(seed: int = 0) -> pd.DataFrame:
    """294 made-up names, with "+" where the second letter is a vowel. A few begin with an initial."""
    rng = np.random.default_rng(seed)
    names = dict[str, None]()

    def word() -> str:
        letters, vowel = [], rng.random() < 0.25
        for _ in range(rng.integers(3, 9)):
            letters.append(rng.choice(list(VOWELS if vowel else CONSONANTS)))
            vowel = not vowel and rng.random() < 0.85
        return "".join(letters).title()

    while len(names) < 294:
        names[(f"{word()[0]}. " if rng.random() < 0.02 else "") + f"{word()} {word()}"] = None
    return pd.DataFrame({"name": list(names), "badge": ["+" if name[1] in VOWELS else "-" for name in names]})


def ozone_removal(dose: Any, inlet: Any) -> Any:
    """The simulation's truth, in %: first-order decay, slower in water that absorbs more."""
    return 100 * (1 - np.exp(-0.06 * dose / inlet))


def ozone(seed: int = 0) -> pd.DataFrame:
    """120 trials of dose (mg/L) and inlet UV254, with removal measured to within 2 points."""
    rng = np.random.default_rng(seed)
    dose = rng.uniform(0.5, 6, 120).round(2)
    inlet = rng.uniform(0.07, 0.13, 120).round(3)
    removal = np.minimum(ozone_removal(dose, inlet) + rng.normal(0, 2, 120), 100)
    return pd.DataFrame({"dose": dose, "inlet UV254": inlet, "removal": removal.round(1)})


def cigarette(seed: int = 0) -> pd.DataFrame:
    """255 leaf samples. The impact score rises with total and free nicotine, levels off, and has a panel's noise."""
    rng = np.random.default_rng(seed)
    total = rng.lognormal(np.log(25), 0.3, 255)
    ph = rng.normal(5.5, 0.3, 255)
    share = rng.lognormal(np.log(0.1) + 0.8 * (ph - 5.5), 0.15)
    drive = np.log(total / 25) + np.log(total * share / 2.5)
    table = {
        "free nicotine": total * share,
        "total nicotine": total,
        "bound nicotine": total * (1 - share),
        "free / total": share,
        "pH": ph,
        "impact": 5 + 2.5 * np.tanh(drive) + rng.normal(0, 0.3, 255),
    }
    return pd.DataFrame(table).round(3)


def grapes(seed: int = 0) -> pd.DataFrame:
    """27 samples, whose eight indicators and tasters' score follow two hidden traits."""
    rng = np.random.default_rng(seed)
    ripeness, phenolics = rng.normal(size=(2, 27))
    indicators = {  # a typical value, and the effect of each trait on its logarithm
        "amino acids": (2000, 0.3, 0),
        "protein": (550, 0.05, 0.1),
        "vitamin C": (0.2, 0.1, 0.1),
        "anthocyanin": (100, 0.1, 0.5),
        "tartaric acid": (6, -0.1, 0),
        "malic acid": (5, -0.3, 0.1),
        "total sugar": (200, 0.15, 0),
        "tannin": (14, 0, 0.4),
    }
    table = {
        name: typical * np.exp(first * ripeness + second * phenolics + rng.normal(0, 0.1, 27))
        for name, (typical, first, second) in indicators.items()
    }
    score = 72 + 3 * ripeness + 3 * phenolics + rng.normal(0, 3, 27)
    return pd.DataFrame({"sample": np.arange(1, 28), **table, "score": score.round(1)}).round(3)
