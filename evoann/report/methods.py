"""What a paper needs to say of a run, and the command that repeats it."""

import numpy as np

from evoann.errors import EvoANNError
from evoann.inspection import Findings
from evoann.reading import Source, command_line
from evoann.runs import Run
from evoann.runs.records import FORMAT
from evoann.scoring.metrics import DEFAULT_METRIC, metric_words
from evoann.scoring.outer_folds import FINAL
from evoann.search.selection import is_surface
from evoann.search.space import load_space
from evoann.wording import counted, in_prose, number, shell_words, with_interval

_STRATEGIES = {
    "genetic": "a steady-state genetic algorithm (population {population})",
    "optuna": "Optuna's tree-structured Parzen estimator",
    "random": "random search",
    "grid": "grid search",
}
_WEIGHTS = {
    "inherited": "Offspring could continue from their parents' trained weights.",
    "initial": "Starting weights were evolved with the other genes (GA-BP).",
}
_TRAINERS = {
    "adam": "Adam",
    "sgd": "stochastic gradient descent",
    "lm": "Levenberg–Marquardt",
    "gdx": "gradient descent with momentum and an adaptive rate",
    "cgf": "conjugate gradients",
}


def paragraph(findings: Findings) -> str:
    parts = [_data, *([_teacher, _small] if findings.model.sparse else [_search, _model, _small]), _testing, _scores]
    return " ".join(sentence for part in parts for sentence in part(findings))


def _data(findings: Findings) -> list[str]:
    record, classes, values = findings.run.record, findings.model.classes_, findings.run.sample().values
    data = record.data
    aim = in_prose(data.targets) + ("" if classes is None else f" ({len(classes)} classes)")
    noun = "measurement" if data.replicates else "sample"
    samples = counted(data.rows, f"simulated {noun}" if data.simulated else noun)
    if data.grouped:
        samples += f" in {data.units:,} groups"
    categorical = findings.model.schema.categorical
    steps = ["Inputs were coded using training rows only"]
    if categorical.any():
        steps.append("categories were one-hot coded")
    if np.isnan(values[:, ~categorical]).any():
        steps.append("missing numbers were set to the median and flagged")
    if np.isneginf(values).any():
        steps.append(
            "non-detects were set to half the smallest detected value (to that value, where it was not positive)"
        )
    return [
        f"Feed-forward neural networks were built with evoann {record.evoann} to predict {aim} from "
        f"{counted(data.features, 'input')}, on {samples}.",
        "; ".join(steps) + ".",
    ]


def _search(findings: Findings) -> list[str]:
    record, summary, history = findings.run.record, findings.summary, findings.genomes.history
    settings, space, spent = record.settings, record.settings.space, summary.work[FINAL]
    presets = sum(each.operator in ("start", "fallback") for each in history)
    how = "by " + _STRATEGIES[settings.strategy].format(population=space.population)
    candidates = counted(len(history), "candidate")
    if presets == len(history):
        how = "among preset candidates"
    elif presets:
        candidates += f" ({presets} preset)"
    if spent.rows < summary.rows:
        candidates += f" on {spent.rows:,} randomly drawn rows"
    architecture = "architecture"
    if space.depth[1]:
        architecture += f" (up to {counted(space.depth[1], 'hidden layer')} of up to {space.width[1]} units)"
    said = [
        f"Input coding, {architecture} and training settings were chosen {how}, "
        f"judged by {metric_words(record.metric)} in {_validation(findings)}.",
        f"The final search evaluated {candidates}, with seed {settings.seed}.",
    ]
    if dropped := sum(each.status == "dropped" for each in history):
        said.append(
            f"Of its candidates, {dropped:,} did not complete validation, having scored poorly on the first folds."
        )
    outer = {each.evaluations for name, each in summary.work.items() if name != FINAL}
    if outer - {len(history)}:
        counts = f"{min(outer):,} to {max(outer):,}" if len(outer) > 1 else f"{max(outer):,}"
        said.append(f"Each outer search evaluated {counts}.")
    if space.weights == "evolved":
        said.append("Weights were evolved by mutation and selection, without gradients.")
    else:
        trainers = sorted({_TRAINERS[each.genome.trainer] for each in history if not each.genome.is_radial})
        said += [f"Dense networks were trained by {in_prose(trainers)}."] * bool(trainers)
        if any(each.genome.is_radial for each in history):
            said.append(
                "Radial basis networks with a linear term competed with them; their input scales and width were fitted "
                "by marginal likelihood, and their output weights by ridge regression."
            )
        if any(each.inherited for each in history):
            said.append(_WEIGHTS[space.weights])
    if any(each.genome.treatment.words for each in history):
        said.append(
            "The pretreatment of the spectra (scatter correction, Savitzky–Golay smoothing or derivatives, and "
            "scaling) and the bands to use were chosen with the other genes."
        )
    if spent.screening_rounds:
        screening = "correlation and recursive elimination" if spent.screening_rounds > 1 else "correlation"
        cap = f", and the model was limited to {settings.max_features}" if settings.max_features else ""
        said.append(f"Within each search, inputs were ranked by {screening}{cap}.")
    return said


def _validation(findings: Findings) -> str:
    scored, folds = len(findings.summary.best.evaluation.fold_losses), np.unique(findings.run.inner_folds())
    if folds[0] < 0:  # some rows were only ever trained on
        return counted(scored, "validation split")
    repeats = f", done {scored // len(folds)} times" if scored > len(folds) else ""
    return f"{len(folds)}-fold cross-validation{repeats}"


def _model(findings: Findings) -> list[str]:
    settings, summary = findings.run.record.settings, findings.summary
    networks, refits = summary.networks, summary.work[FINAL].refits - summary.work[FINAL].failed_refits
    genomes = len({member.genome for member in findings.model.members})
    if settings.objective == "size":  # as format 1 had it
        model = "the smallest surviving candidate whose validation loss was close to the best"
    elif settings.space.ensemble == 1:
        model = "the best candidate"
    else:
        members = f"a weighted mean of {networks} networks" if networks > 1 else "1 network"
        model = f"{members} from {counted(genomes, 'candidate')}, chosen by bagged greedy ensemble selection"
    if refits:
        which = f"{refits} of them " if refits < networks else ""
        model += f", {which}retrained on all the search's rows"
    said = [f"The final model is {model}; it uses {counted(len(summary.inputs), 'input')}."]
    if any(each.words for each in findings.model.treatments):
        words, share = findings.pretreatments().iloc[0]
        said.append(f"The pretreatment with the largest share of it ({share:.0%}) was: {words}.")
    if findings.run.record.data.has_surface:
        share = sum(each.share for each in findings.model.members if is_surface(findings.genomes.history[each.genome]))
        said += [
            f"A full quadratic has {share:.0%} of its weight; networks took a share only as far as a lack-of-fit test "
            "and validation both spoke against the quadratic."
        ] * (share > 0)
    if not np.isclose(findings.model.sharpness, 1):
        said.append("Its probabilities were temperature-scaled on validation predictions.")
    return said


def _teacher(findings: Findings) -> list[str]:
    candidates = counted(findings.summary.evaluations, "candidate")
    return [f"An ensemble of networks was first chosen among {candidates}, by {_validation(findings)}."]


def _small(findings: Findings) -> list[str]:
    if not (small := findings.summary.small) or not findings.small:
        return []
    evolution = findings.small.evolution
    settings, metric = findings.run.record.settings, findings.metric
    strategy = settings.strategy if settings.is_sparse else "genetic"
    how = (
        "a genetic algorithm whose offspring kept their parents' weights"
        if strategy == "genetic"
        else _STRATEGIES[strategy]
    )
    lesson = (
        "the ensemble's predictions of the training rows and of blends of them" if evolution.taught else "the labels"
    )
    network = f"one sparse network of {counted(small.weights, 'weight')} on {counted(len(small.inputs), 'input')}"
    opening = f"The final model is {network}," if settings.is_sparse else f"Besides it, {network} was"
    said = (
        f"{opening} found among "
        f"{counted(small.evaluations, 'candidate')} by {how} (seed {settings.seed}). Candidates were trained by "
        f"Levenberg–Marquardt on {lesson}, and judged by virtual leave-one-out loss and their number of weights."
    )
    own = f"Its held-out {metric_words(metric)} was {with_interval(small.test[metric], small.intervals[metric])}."
    return [said] if settings.is_sparse else [said, own]


def _testing(findings: Findings) -> list[str]:
    data, scored = findings.run.record.data, findings.summary.scored_on
    rows, folds = counted(scored.rows, "measurement" if data.replicates else "sample"), len(findings.summary.work) - 1
    if data.has_test_rows:
        which = f" (those where {data.test_where})" if data.test_where else ""
        said = [f"Performance was measured on a separate test set of {rows}{which} that took no part in the search."]
    elif scored.method == "hold-out":
        said = [f"Performance was measured on a hold-out of {rows}, by repeating the whole search without them."]
    else:
        each = f", of one {data.unit_noun} each" if folds == scored.units else ""
        said = [
            f"Performance was estimated by nested cross-validation: the whole search was repeated for each of {folds} "
            f"outer folds{each}, without that fold's samples, and the held-out predictions were pooled."
        ]
    if data.replicates:
        said.append(f"The {data.replicates}; replicates were always kept in the same fold.")
    if data.grouped:
        said.append("Samples of one group were always kept in the same fold.")
    if data.designed:
        said.append("The table is a designed experiment, so runs at the same settings could fall in different folds.")
    elif data.units < data.rows and not (data.replicates or data.grouped):
        said.append("Samples with identical inputs were always kept in the same fold.")
    if findings.run.record.settings.starts:
        unseeded = "" if data.has_test_rows else "; the outer searches started afresh"
        said.append(f"The final search was seeded with structures from an earlier run{unseeded}.")
    return said


def _scores(findings: Findings) -> list[str]:
    summary, metric, record = findings.summary, findings.metric, findings.run.record
    constant, constant_words = ("mean", "mean") if findings.model.classes_ is None else ("majority", "majority class")
    linear = summary.linear_name.replace("logistic", "L2-penalised logistic")
    if summary.linear_words:
        linear += f" with {summary.linear_words}"
    name = summary.error_name if metric == "rmse" else metric_words(metric)
    averaged = ", averaged over the targets," if len(summary.targets) > 1 else ""
    said = [
        f"Held-out {name}{averaged} was {with_interval(summary.test[metric], summary.intervals[metric])}, against "
        f"{number(summary.baselines['linear'][metric])} for {linear} and "
        f"{number(summary.baselines[constant][metric])} for always predicting the {constant_words}."
    ]
    if summary.intervals[metric]:
        said.append(f"The interval is from a {summary.interval_method} over {record.data.unit_noun}s.")
    if test := findings.run.permutation_test():
        said.append(
            f"A permutation test, which repeated the whole search on {counted(test.permutations, 'shuffle')} of the "
            f"target, gave p = {test.p:.3g} for {metric_words(test.metric)}."
        )
    return said


def command(run: Run) -> str:
    """The search as it was typed, where that alone fixes the result; or else a replay of its recorded work."""
    record, settings, budget = run.record, run.record.settings, run.record.budget
    timed_or_extended = budget.planned_seconds or budget.round or budget.work
    if record.format < FORMAT or timed_or_extended or settings.starts or not _has_named_space(run):
        return shell_words("evoann", "replay", run.folder)
    options = {
        "test": (record.data.test, None),
        "test-sheet": (record.data.test_sheet, None),
        "test-where": (record.data.test_where, None),
        "space": (record.space_name, None),
        "metric": (settings.metric, DEFAULT_METRIC[record.data.task]),
        "max-features": (settings.max_features, None),
        "max-weights": (settings.max_weights, None),
        "objective": (settings.objective, "loss"),
        "strategy": (settings.strategy, "genetic"),
        "evaluations": (budget.evaluations, None),
        "seed": (settings.seed, None),
    }
    given = [word for name, (value, usual) in options.items() if value != usual for word in (f"--{name}", value)]
    return shell_words("evoann", "search", *command_line(Source.from_dict(record.data.source)), *given)


def _has_named_space(run: Run) -> bool:
    """Not so when the space was given from Python, or its file has changed or gone."""
    try:
        return run.record.settings.space in map(
            load_space, [name] if (name := run.record.space_name) else [None, "design"]
        )
    except EvoANNError:
        return False
