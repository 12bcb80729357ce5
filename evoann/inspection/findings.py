"""How well a finished run's model predicts, and from what."""

from collections import Counter
from functools import cached_property

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError
from evoann.inspection import explain
from evoann.inspection.contours import Slice, slices
from evoann.inspection.effects import ModelWithDeadline, check_deadline, input_sensitivity
from evoann.inspection.genomes import Genomes
from evoann.inspection.small import SmallNetwork
from evoann.model.derived import operands
from evoann.model.pretreatment import treatment_words
from evoann.runs import RunOrFolder, open_run
from evoann.runs.records import TrainingSample
from evoann.scoring.intervals import Difference, difference
from evoann.scoring.metrics import r2, row_log_losses
from evoann.scoring.outer_folds import FINAL
from evoann.wording import counted

MUCH_OF_THE_ERROR, EVEN_SHARES = 0.3, 9  # nine even shares of the squared error are a miss of three deviations
MAX_MEDIANS = 12  # classes in a table
COLLINEAR_R2 = 0.98
CURVE_POINTS, CURVE_ROWS, CURVE_CELLS = 17, (6, 24), 50_000  # enough for a smooth mean; fewer rows of a wide table


class Findings:
    """Scores come from held-out predictions; sensitivity and response curves, from the final model.

    Work that is still going on at `deadline`, by time.monotonic(), raises TimeoutError.
    """

    def __init__(self, run: RunOrFolder, deadline: float = np.inf) -> None:
        self.run = open_run(run)
        self.summary, self.held, self.deadline = self.run.summary, self.run.held_out(), deadline
        self.model = self.run.model()
        self.metric, self.spectrum = self.run.record.headline_metric, self.run.record.data.spectrum
        self.whole_spectrum = self.model.whole(self.spectrum)

    @cached_property
    def sample(self) -> TrainingSample:
        return self.run.sample()

    @cached_property
    def genomes(self) -> Genomes:
        return Genomes(self.run)

    @cached_property
    def small(self) -> SmallNetwork | None:
        return SmallNetwork(self.run) if self.summary.small else None

    def pretreatments(self) -> pd.DataFrame:
        """Of the model's networks, with the share of the model that each has. Empty where there is no spectrum."""
        spectrum, names = self.spectrum, self.run.record.data.names
        shares = self.model.treatments.items()
        rows = [(treatment_words(each, spectrum, names), share) for each, share in shares] if spectrum else []
        return pd.DataFrame(rows, columns=["pretreatment", "share"])

    def bands(self) -> pd.DataFrame:
        """As `inputs`; but where the model reads a whole spectrum, each band of it has one row for all its points."""
        table, names = self.inputs(), self.run.record.data.names
        spectrum = self.whole_spectrum
        if not spectrum:
            return table
        band_of = spectrum.band_names(names)
        table["input"] = [band_of.get(name, name) for name in table["input"]]
        sums = {"used": "any", "outer_folds": "max", "sensitivity": "mean", "share": "sum"}
        table = table.groupby("input", as_index=False).agg(sums)
        return table.sort_values(["used", "share"], ascending=False, ignore_index=True)

    @cached_property
    def slices(self) -> list[Slice]:
        """Of a design's response surface."""
        if not self.run.record.data.has_surface:
            return []
        return slices(self.model, self.sample.values, self._sensitivity["input"].tolist())

    def scores(self) -> pd.DataFrame:
        """A row for each metric: the model's score, its 95% interval, and each baseline's score."""
        return self.summary.scores_table().rename_axis("metric").reset_index()

    def lead(self) -> tuple[float, float, float]:
        """The headline score minus the linear baseline's, and its 95% interval: NaN where there are too few to tell."""
        found = self.against_linear
        return found.value, *(found.interval or (np.nan, np.nan))

    @cached_property
    def against_linear(self) -> Difference:
        held, linear = self.held, np.empty_like(self.held.predictions)
        linear[np.argsort(held.folds, kind="stable")] = self.run.baselines()["linear"]
        return difference(self.metric, held.y, [held.predictions], [linear], held.groups)

    def verdict(self) -> str:
        """In plain words: is the model better than chance, and than the linear model?"""
        summary, record = self.summary, self.run.record
        if summary.found_nothing:
            return "No better than chance: these rows do not show that the inputs predict the target."
        if not record.held_out:
            return "No verdict: the genome may have been chosen on the rows that score it."
        if summary.better_than_chance is None:
            groups = counted(summary.scored_on.units, record.data.group_noun)
            return f"Too few to tell whether the model is better than chance: {groups}."
        linear = {
            "better": "and than the linear model",
            "worse": "but worse than the linear model",
        }.get(self.against_linear.verdict, "with no clear difference from the linear model")
        return f"Better than chance, {linear}."

    def errors(self) -> pd.DataFrame:
        """For each target: RMSECV or RMSEP, bias (predicted − measured) and RPD (the measured deviation over that).

        For each class: its rows, recall and precision.
        """
        y, predicted, outputs = self.held.y, self.held.predictions, self.model.outputs
        with np.errstate(all="ignore"):
            if outputs.classes is not None:
                called = predicted.argmax(axis=1)
                rows, calls, hits = (np.bincount(each, minlength=outputs.count) for each in (y, called, y[y == called]))
                shares = {"recall": hits / rows, "precision": hits / calls}
                return pd.DataFrame({"class": outputs.classes, "rows": rows, **shares})
            error = np.sqrt(((predicted - y) ** 2).mean(axis=0))
            rpd = pd.DataFrame(y).std().to_numpy() / error
        fits = [r2(y[:, [i]], predicted[:, [i]]) for i in range(outputs.count)]
        bias = (predicted - y).mean(axis=0)
        return pd.DataFrame(
            {"target": outputs.names, self.summary.error_name.lower(): error, "bias": bias, "rpd": rpd, "r2": fits}
        )

    def worst(self, count: int = 10) -> pd.DataFrame:
        """The samples whose own class got the least probability, or whose error is largest in standard deviations."""
        held, outputs = self.held, self.model.outputs
        if outputs.classes is not None:
            own = held.predictions[np.arange(len(held.y)), held.y]
            at = np.argsort(own, kind="stable")[:count]
            called = outputs.classes[held.predictions[at].argmax(axis=1)]
            columns = {"measured": outputs.classes[held.y[at]], "prediction": called, "probability": own[at]}
        else:
            misses = np.abs(held.predictions - held.y) / np.array(outputs.scale)
            at = np.argsort(-misses.max(axis=1), kind="stable")[:count]
            target = misses[at].argmax(axis=1)
            measured, predicted = held.y[at, target], held.predictions[at, target]
            columns = {"target": np.array(outputs.names)[target]} if outputs.count > 1 else {}
            columns |= {"measured": measured, "prediction": predicted, "error": predicted - measured}
        return pd.DataFrame(({"id": held.ids[at]} if len(held.ids) else {}) | {"row": held.rows[at]} | columns)

    def sample_names(self) -> np.ndarray:
        """Of each held-out row: its id, or else its row in the file."""
        held = self.held
        rows = np.char.add("row ", held.rows.astype(str))
        return np.where(held.ids == "", rows, held.ids) if len(held.ids) else rows

    def dominant_error(self) -> str:
        """In words, if one sample makes much of the error, and far more than chance would give it."""
        held, classify = self.held, self.model.classes_ is not None
        if classify:
            errors = row_log_losses(held.y, held.predictions)
        else:
            errors = np.square((held.predictions - held.y) / np.array(self.model.outputs.scale)).sum(axis=1)
        # A group that the user named is no one sample.
        samples = (
            np.arange(len(errors)) if self.run.record.data.grouped else np.unique(held.groups, return_inverse=True)[1]
        )
        shares = np.bincount(samples, errors) / (errors.sum() or 1)
        worst = int(np.argmax(np.where(samples == shares.argmax(), errors, -1)))
        is_right = classify and held.predictions[worst].argmax() == held.y[worst]
        if is_right or not shares.max() > max(MUCH_OF_THE_ERROR, EVEN_SHARES / len(shares)):
            return ""
        error = "log loss" if classify else "squared error"
        name = self.sample_names()[worst]
        return f"One sample, {name}, makes {shares.max():.0%} of the {error}. Check it for a mistake."

    def markers(self) -> pd.DataFrame:
        """`bands`, with a column `median CLASS` for each class, from the training rows.

        `fold_change` is the second class's median over the first's; of more classes, the highest over the lowest.
        """
        table, classes, schema = self.bands(), self.model.classes_, self.model.schema
        if classes is None or len(classes) > MAX_MEDIANS:
            return table
        is_measured = ~schema.categorical & ~np.isin(schema.names, list(schema.dates))
        values = pd.DataFrame(self.sample.values, columns=schema.names).loc[:, is_measured]
        # A class that is mostly non-detects has the median -inf, and no fold change.
        medians = values.groupby(self.sample.y).median().reindex(range(len(classes))).T
        low, high = (medians[0], medians[1]) if len(classes) == 2 else (medians.min(axis=1), medians.max(axis=1))
        named = medians.set_axis([f"median {each}" for each in classes], axis=1)
        return table.join(named.assign(fold_change=(high / low).where((low > 0) & (high > 0))), on="input")

    def inputs(self, ranked: bool = True) -> pd.DataFrame:
        """Each input that any search's model needs: whether the final one does, and how many outer folds' did.

        With `ranked`, also the final model's sensitivity to it, the most sensitive first.
        """
        used, chosen = set(self.summary.inputs), self.summary.chosen_by_outer_folds
        rows = [(name, name in used, chosen.get(name, 0)) for name in self.model.schema.names]
        table = pd.DataFrame([row for row in rows if any(row[1:])], columns=["input", "used", "outer_folds"])
        if ranked:
            table = table.merge(self._sensitivity[["input", "sensitivity", "share"]], how="left")
        order = [key for key in ("used", "sensitivity", "outer_folds") if key in table]
        return table.sort_values(order, ascending=False, ignore_index=True)

    def derived(self) -> pd.DataFrame:
        """Each derived input of the model, and how many outer searches found one with the same operands."""
        outer = [spent.derived or () for name, spent in self.summary.work.items() if name != FINAL]
        found = Counter(own for each in outer for own in {frozenset(operands(expression)) for expression in each})
        counts = [found[frozenset(operands(each))] for each in self.model.expressions]
        return pd.DataFrame({"derived": self.model.derived, "outer_folds": counts})

    @property
    def inputs_were_selected(self) -> bool:
        """Whether any search left out an input."""
        summary = self.summary
        chosen = len(summary.inputs) + sum(summary.chosen_by_outer_folds.values())
        return not self.run.record.settings.genome and chosen < summary.features * len(summary.work)

    def response_curves(self, count: int = 6) -> pd.DataFrame:
        """Of the first `count` of `free_inputs`."""
        names = self.free_inputs[:count]
        if not names:
            raise EvoANNError("The inputs move together, so none has a response curve. Read their sensitivity instead.")
        targets = self.model.outputs.names if self.model.classes_ is None else None
        timed = ModelWithDeadline(self.model, self.deadline)
        rows = int(np.clip(CURVE_CELLS // len(self.model.inputs), *CURVE_ROWS))
        return explain.response_curves(timed, self._sample, names, points=CURVE_POINTS, rows=rows, outputs=targets)

    @cached_property
    def free_inputs(self) -> list[str]:
        """Those of the 12 most sensitive inputs that can vary alone. Sweeping one wavelength makes no real spectrum."""
        known = self._sample.replace(-np.inf, np.nan).dropna(axis=1, how="all")
        points = set(self.model.schema.names[self.whole_spectrum.columns] if self.whole_spectrum else ())
        names = [name for name in self._sensitivity["input"] if name not in points][: explain.MAX_CURVES]
        names = [name for name in names if name in known]
        collinear = _collinear(known.select_dtypes("number"), names)
        return [name for name in names if name not in collinear]

    @cached_property
    def _sample(self) -> pd.DataFrame:
        check_deadline(self.deadline)
        return self.model.schema.frame(self.sample.values)[self.model.inputs]

    @cached_property
    def _sensitivity(self) -> pd.DataFrame:
        return input_sensitivity(self.model, self.sample.values, self.spectrum, self.deadline)


def _collinear(numbers: pd.DataFrame, names: list[str]) -> list[str]:
    """The named columns that their closest correlates, one for every ten rows, all but determine."""
    values = numbers.to_numpy(float)[:: 1 + len(numbers) // 1000]
    known = np.isfinite(values)
    values = np.where(known, values - values.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1), 0)
    lengths = np.linalg.norm(values, axis=0)
    values /= np.where(lengths > 0, lengths, 1)

    def explained(at: int) -> float:
        closest = np.argsort(-np.abs(values[:, at] @ values))
        others = values[:, closest[closest != at][: min(30, len(values) // 10)]]
        return float(values[:, at] @ others @ np.linalg.lstsq(others, values[:, at])[0])

    return [name for name in names if name in numbers and explained(numbers.columns.get_loc(name)) > COLLINEAR_R2]
