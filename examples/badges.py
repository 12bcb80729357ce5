"""Badges: which letters of a name decide whether its badge has a plus? Three encodings, then a feature search.

--data takes a table of names and badges, such as UCI's. Without it this runs on simulated names.
"""

from string import ascii_lowercase

import numpy as np
import pandas as pd

from evoann import BPRegressor, EvoANNClassifier, EvoANNError, plots, read_table
from evoann.studies import Splits, Study, figures, run, simulated

ENCODINGS = {  # the letters used, and the published accuracy on the training names
    "first five letters": (slice(0, 5), np.nan),
    "first letter": (slice(0, 1), np.nan),
    "second letter": (slice(1, 2), 100),
}
TEST_SHARE = 14 / 294
SEARCHED_LETTERS = 10


class LinearOutput(BPRegressor):
    """The slides' classifier: one linear output, trained towards 0 and 1."""

    def predict(self, X):
        return super().predict(X) > 0.5


def main(study: Study) -> None:
    names, badges = read_names(study)
    plus, other = sorted(badges.unique())
    y = (badges == plus).to_numpy()
    padded = names.str.lower().str.ljust(SEARCHED_LETTERS)
    letters = pd.DataFrame({f"letter {place + 1}": padded.str[place] for place in range(SEARCHED_LETTERS)})
    # a to z are 0 to 25. Every other sign, such as an initial's full stop, keeps a value of its own.
    alphabet = [*ascii_lowercase, *sorted(set(letters.to_numpy().ravel()) - set(ascii_lowercase))]
    numbers = letters.map(alphabet.index)

    network = LinearOutput(
        100,
        activation="logistic",
        trainer="lm",
        coding="minmax",
        start="nguyen-widrow",
        epochs=5 if study.quick else 200,
        goal=1e-3,
        min_gradient=1e-7,
        random_state=study.seed,
    )
    search = EvoANNClassifier(
        search_space="badges",
        objective="size",
        metric="accuracy",
        n_evaluations=8 if study.quick else 30,
        random_state=study.seed,
    )
    models = {name: (numbers.iloc[:, places], network) for name, (places, _) in ENCODINGS.items()}
    models["feature search"] = letters, search
    published = {name: figure for name, (_, figure) in ENCODINGS.items()}

    # One set of splits serves every encoding: the names, not their codes, are the samples.
    splits = Splits(names.to_frame(), y, max(1, round(TEST_SHARE * len(y))), seed=study.seed)
    first = next(iter(splits))
    rows, trained, tested = [], {}, pd.DataFrame({"name": names, "actual": badges}).iloc[first.test]
    for name, (X, model) in models.items():
        held = splits.with_inputs(X).held_out(model)
        training = 100 * np.mean(held.training_accuracy())
        tested[name] = np.where(held.predicted[0, first.test], plus, other)
        right = f"{np.sum(tested[name] == tested['actual'])} of {len(tested)}"
        rows.append((name, published.get(name, np.nan), training, right, *100 * np.array(held.accuracy())))
        if model is network:
            trained[name] = held.models[0]
    table = pd.DataFrame(
        rows, columns=["inputs", "published", "training rows", "first split", "held out", "low", "high"]
    )
    study.table("scores", table, f"Accuracy in % over {splits}, with 95% intervals")
    study.figure("scores", figures.accuracies(table, "inputs", "Badges"))
    study.figure("error-curves", figures.learning(trained))
    study.table("test-names", tested, "The first split's test names")

    masks = np.array([model.support_ for model in held.models])
    kept = 100 * masks.mean(axis=0)
    study.say(f"\nThe feature search kept a single letter in {np.sum(masks.sum(axis=1) == 1)} of {len(masks)} splits.")
    study.table(
        "letters", {"input": letters.columns, "kept, %": kept}, "How often the feature search keeps each letter"
    )
    study.figure(
        "letters", plots.bars(letters.columns, kept, xlabel="% of splits that keep it", title="Feature search")
    )


def read_names(study):
    """The names are the table's first other column; the badges are --target, or else its last."""
    source = study.source(simulated.badges())
    columns = list(read_table(source))
    others = [name for name in columns if name not in source.target]
    data = study.load(source, target=source.target or columns[-1], keep=others[:1], task="classification")
    badges = data.target.iloc[:, 0].astype(str)
    if badges.nunique() != 2:
        raise EvoANNError(f"{badges.name!r} must hold two kinds of badge. Name their column with --target.")
    return data.inputs.iloc[:, 0].astype("string").fillna("").str.strip(), badges


if __name__ == "__main__":
    run("badges", main)
