"""Simulates the built-in soy-sauce table. `python -m evoann.studies.soy_sauce_table` writes it again.

The compounds are real volatiles of soy sauce; every number is invented. Which of them are richer under each
fermentation follows Feng et al. (Food Chemistry 145, 2014). The effects are round figures, fitted to no score.
"""

import numpy as np
import pandas as pd

from evoann.reading.source import FOLDER
from evoann.storage.tables import write_table

# Typical concentrations in µg/L, by chemical family.
FAMILIES = {
    "alcohols": {
        "ethanol": 9000,
        "2-methyl-1-propanol": 300,
        "3-methyl-1-butanol": 1200,
        "1-octen-3-ol": 25,
        "2-phenylethanol": 1500,
    },
    "esters": {
        "ethyl acetate": 800,
        "ethyl propanoate": 40,
        "ethyl lactate": 350,
        "ethyl benzoate": 15,
        "ethyl phenylacetate": 30,
    },
    "phenols": {"guaiacol": 120, "4-ethylguaiacol": 400, "4-vinylguaiacol": 150, "4-ethylphenol": 60},
    "acids": {"acetic acid": 5000, "butanoic acid": 90, "3-methylbutanoic acid": 250},
    "aldehydes": {
        "2-methylbutanal": 180,
        "3-methylbutanal": 260,
        "methional": 45,
        "benzaldehyde": 110,
        "phenylacetaldehyde": 220,
    },
    "ketones": {"acetoin": 140, "2-butanone": 35},
    "heterocycles": {"furfural": 200, "furfuryl alcohol": 700, "2-acetylpyrrole": 320, "trimethylpyrazine": 50},
}
RICHER_IN_HIGH_SALT = ("ethanol", "3-methyl-1-butanol", "4-ethylguaiacol", "4-vinylguaiacol", "methional")
RICHER_IN_LOW_SALT = ("3-methylbutanal", "ethyl propanoate")
FERMENTATIONS = ("high-salt liquid-state", "low-salt solid-state")
REGIONS = ("east", "south", "north")
SAMPLES = 78


def simulate(seed: int = 0) -> pd.DataFrame:
    """Log-normal concentrations: noise shared by a sample, by a family and by nothing, plus both classes' effects."""
    random = np.random.default_rng(seed)
    design = random.permutation(SAMPLES)
    fermentation, region = design % 2, design % 3
    strength = random.normal(0, 0.2, SAMPLES)
    table: dict[str, object] = {
        "sample": [f"simulated-{number:02}" for number in range(1, SAMPLES + 1)],
        "fermentation": np.take(FERMENTATIONS, fermentation),
        "region": np.take(REGIONS, region),
    }
    for compounds in FAMILIES.values():
        family = random.normal(0, 0.25, SAMPLES)
        for name, typical in compounds.items():
            high_salt = 0.6 * ((name in RICHER_IN_HIGH_SALT) - (name in RICHER_IN_LOW_SALT))
            regional = random.normal(0, 0.4, len(REGIONS)) * (random.random() < 1 / 3)
            effects = high_salt * (0.5 - fermentation) + regional[region]
            values = typical * np.exp(strength + family + effects + random.normal(0, 0.35, SAMPLES))
            table[name] = [float(f"{value:.4g}") for value in values]
    return pd.DataFrame(table)


if __name__ == "__main__":
    write_table(simulate(), FOLDER / "soy-sauce-simulated.csv")
