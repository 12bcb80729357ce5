"""How often the search finds a planted expression, and how often it finds one where none is. All tables are simulated.

python benchmarks/derived.py --seed 100
"""

import argparse
from unittest.mock import patch

import numpy as np

import evoann
from evoann.model.derived import operands
from evoann.search.deriving import breeding

ROWS, INPUTS = 1500, 30
EVALUATIONS = 12  # the stage comes after the first eight
FORMS = [
    lambda a, b, c, d: (a + b) / (c + d),
    lambda a, b, c, d: a + b + c + d,
    lambda a, b, c, d: a * b / (c * d),
    lambda a, b, c, d: a * b - c * d,
    lambda a, b, c, d: (a - b) * (c - d),
    lambda a, b, c, d: a / b + c / d,
    lambda a, b, c, d: (a + b - c) / d,
    lambda a, b, c, d: (a - b) / (c + d),
    lambda a, b, c, d: a * b + c - d,
    lambda a, b, c, d: a / (b + c + d),
]
# From the standardised expression, and noise, to the target.
EFFECTS = {
    "saturating": lambda z, noise: np.tanh(2 * z) + 0.3 * noise,
    "rising and falling": lambda z, noise: np.sin(2 * z) + 0.3 * noise,
    "a threshold between classes": lambda z, noise: z + 0.1 * noise > 0.5,
}


def found(x, y, **options):
    """The operands of each derived input of the model."""
    kind = evoann.EvoANNClassifier if y.dtype == bool else evoann.EvoANNRegressor
    model = kind(n_evaluations=EVALUATIONS, n_jobs=1, random_state=0, **options).fit(x, y).model_
    return [set(operands(each)) for each in model.expressions]


def planted(seed):
    for name, effect in EFFECTS.items():
        evolved = at_random = 0
        for number, form in enumerate(FORMS):
            rng = np.random.default_rng((seed, number))
            x, places = rng.lognormal(0, 0.5, (ROWS, INPUTS)), rng.choice(INPUTS, 4, replace=False)
            values = form(*x[:, places].T)
            low, middle, high = np.percentile(values, [16, 50, 84])
            y = effect(2 * (values - middle) / (high - low), rng.normal(size=ROWS))
            evolved += set(places) in found(x, y)
            with patch.multiple(breeding, CHILDREN=10 * breeding.CHILDREN, PATIENCE=breeding.PATIENCE_AFTER_A_FIND):
                at_random += set(places) in found(x, y, strategy="random")
        print(f"{name}: evolved {evolved} of {len(FORMS)}; ten times as many random expressions, {at_random}")


def absent(seed, tables=60):
    false = 0
    for number in range(tables):
        rng = np.random.default_rng((seed, number))
        shape = rng.choice([100, 400, ROWS]), rng.choice([6, INPUTS])
        x = rng.lognormal(0, 0.7, shape) if rng.random() < 0.5 else rng.normal(size=shape)
        weights = [np.zeros(shape[1]), rng.normal(size=shape[1]), np.arange(shape[1]) < 3][number % 3]
        signal = x @ weights
        y = signal + rng.choice([0.1, 0.5]) * (signal.std() or 1) * rng.normal(size=len(x))
        false += bool(found(x, y > np.median(y) if number % 2 else y))
    print(f"noise, or a linear signal: {false} of {tables} tables got a derived input")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    seed = parser.parse_args().seed
    planted(seed)
    absent(seed)
