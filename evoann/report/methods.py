"""What a paper needs to say of a run."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from evoann.families.sparse.network import is_small
from evoann.inspection import Findings
from evoann.model.coding import QUADRATIC
from evoann.scoring.metrics import metric_words, score_form, with_interval
from evoann.scoring.outer_folds import FINAL
from evoann.search.selection import is_surface
from evoann.wording import counted, in_prose

MAX_LISTED_INPUTS, MAX_LISTED_GROUPS = 15, 12  # longer lists belong in a table

_STRATEGIES = {
    "genetic": "a genetic algorithm",
    "optuna": "Optuna's tree-structured Parzen estimator",
    "random": "random search",
    "grid": "grid search",
}
_WEIGHTS = {
    "initial": "Starting weights were evolved with the other genes (GA-BP).",
    "evolved": "Weights were evolved by mutation and selection, without gradients.",
}


def paragraph(findings: Findings) -> str:
    if findings.run.record.settings.genome:
        parts = [_data, _given, _derived, _testing, _scores]
    elif is_small(findings.model):
        parts = [_data, _teacher, _small, _derived, _testing, _scores]
    else:
        parts = [_data, _search, _model, _derived, _testing, _scores]
    return " ".join(sentence for part in parts for sentence in part(findings))


def _data(findings: Findings) -> list[str]:
    record, classes, values = findings.run.record, findings.model.classes_, findings.sample.values
    data = record.data
    aim = in_prose(data.targets) + ("" if classes is None else f" ({_named(classes.tolist(), 'classes')})")
    noun = "measurement" if data.replicates else "sample"
    samples = counted(data.rows, f"simulated {noun}" if data.simulated else noun)
    if data.grouped:
        groups = np.unique(findings.held.group_names).tolist() if findings.summary.scored_on.rows == data.rows else []
        named = f": {in_prose(groups)}" if 0 < len(groups) <= MAX_LISTED_GROUPS else ""
        samples += f", grouped by {data.source.get('group')} ({len(groups) or data.units:,} groups{named})"
    categorical = findings.model.schema.categorical
    names = findings.summary.inputs if record.settings.genome else data.names
    steps = ["scaled on training samples only"]
    if categorical.any():
        steps.append("categories were one-hot coded")
    if np.isnan(values[:, ~categorical]).any():
        steps.append("missing numbers were set to the median and flagged")
    if np.isneginf(values).any():
        steps.append(
            "non-detects were set to half the smallest detected value (to that value, where it was not positive)"
        )
    return [
        f"Neural networks were built with evoann {record.evoann} to predict {aim} from {samples}.",
        f"The {'input was' if len(names) == 1 else 'inputs were'} {_input_words(findings, names)}, "
        + "; ".join(steps)
        + ".",
        *map(_in_past_tense, data.omissions),
    ]


def _in_past_tense(omission: str) -> str:
    return omission.replace("Test rows: Left out", "Of the test rows, we left out").replace(
        "Left out", "We left out", 1
    )


def _named(names: list[Any], plural: str) -> str:
    count = f"{len(names):,} {plural}"
    return f"{count}: {in_prose(names, MAX_LISTED_GROUPS)}" if len(names) <= MAX_LISTED_GROUPS else count


def _input_words(findings: Findings, names: list[str]) -> str:
    """A whole spectrum is named by its ends. A list that is too long for a paper is only counted."""
    data, parts = findings.run.record.data, []
    if data.spectrum and {*(points := data.names[data.spectrum.columns])} <= {*names}:
        parts.append(f"a spectrum of {len(points):,} points ({points[0]} to {points[-1]})")
        names = sorted({*names} - {*points}, key=data.names.index)
    if len(names) > MAX_LISTED_INPUTS:
        return in_prose([*parts, f"{len(names):,} variables"])
    return in_prose([*parts, *map(data.reading.with_unit, names)], MAX_LISTED_INPUTS + 1)


def _members_words(findings: Findings) -> str:
    """Each kind of network, with its share."""
    model, kinds = findings.model, defaultdict(list)
    for each in model.members:
        if each.network.layers:
            noun = findings.genomes.history[each.genome].genome.noun
        else:
            noun = "quadratic response surface" if each.coding.name == QUADRATIC else "linear model"
        kinds[noun].append(each)
    said = []
    for noun, own in kinds.items():
        words = f"a {noun}" if len(own) == 1 else counted(len(own), noun)
        layers = [each.network.layers for each in own]
        if any(layers):
            words += f" with {_span(map(len, layers), 'hidden layer')} of {_span(chain(*layers), 'unit')}"
        if len(kinds) > 1:
            words += f" ({sum(each.share for each in own):.0%})"
        said.append(words)
    return f"a weighted mean of {in_prose(said)}" if len(model.members) > 1 else said[0]


def _span(counts: Iterable[int], noun: str) -> str:
    ordered = sorted(counts)
    highest = counted(ordered[-1], noun)
    return f"{ordered[0]:,} to {highest}" if ordered[0] < ordered[-1] else highest


def _given(findings: Findings) -> list[str]:
    record, model = findings.run.record, findings.model
    if is_small(model):
        said = [
            f"The final model is one sparse network of {counted(model.n_weights, 'weight')}, trained by "
            "Levenberg–Marquardt with a penalty on the weights that was chosen by virtual leave-one-out loss."
        ]
    else:
        genome = findings.summary.best.evaluation.genome
        settings = in_prose([f"{name} {value}" for name, value in genome.settings.items() if value])
        said = [f"The final model is {_members_words(findings)}, trained by {genome.trained_by} ({settings})."]
    if words := next(iter(model.treatments)).words:
        said.append(f"The pretreatment of the spectra was: {words}.")
    if record.held_out:
        return [*said, "Its inputs, structure and training settings were fixed in advance."]
    return [
        *said,
        "Its inputs and structure may have been chosen on the same samples, which flatters the following estimate.",
    ]


def _search(findings: Findings) -> list[str]:
    record, summary, history = findings.run.record, findings.summary, findings.genomes.history
    settings, spent = record.settings, summary.work[FINAL]
    how = f"by {_STRATEGIES[settings.strategy]}"
    if all(each.operator in ("start", "fallback") for each in history):
        how = "among preset candidates"
    candidates = counted(len(history), "candidate")
    if spent.rows < summary.rows:
        candidates += f" on {spent.rows:,} randomly drawn rows"
    is_treated = any(each.genome.treatment.words for each in history)
    chosen = "Pretreatment, structure" if is_treated else "Structure"
    said = [
        f"{chosen} and training were chosen {how} ({candidates}, seed {settings.seed}), "
        f"judged by {metric_words(record.metric)} in {_validation(findings)}."
    ]
    if settings.space.weights != "inherited":
        said.append(_WEIGHTS[settings.space.weights])
    if spent.screening_rounds:
        screening = "correlation and recursive elimination" if spent.screening_rounds > 1 else "correlation"
        cap = f", and the model was limited to {settings.max_features}" if settings.max_features else ""
        said.append(f"Within each search, inputs were ranked by {screening}{cap}.")
    return said


def _validation(findings: Findings) -> str:
    scored = len(findings.summary.best.evaluation.fold_losses)
    folds = np.unique(findings.run.inner_folds())
    if folds[0] < 0:  # some rows were only ever trained on
        return counted(scored, "validation split")
    repeats = f", done {scored // len(folds)} times" if scored > len(folds) else ""
    return f"{len(folds)}-fold cross-validation{repeats}"


def _model(findings: Findings) -> list[str]:
    settings, summary = findings.run.record.settings, findings.summary
    networks, refits = summary.networks, summary.work[FINAL].refits - summary.work[FINAL].failed_refits
    if settings.objective == "size":  # as format 1 had it
        model = "the smallest surviving candidate whose validation loss was close to the best"
    elif networks == 1 or settings.space.ensemble == 1 or findings.run.record.data.has_surface:
        model = _members_words(findings)
    else:
        model = f"{_members_words(findings)} (bagged greedy selection)"
    if refits:
        which = f"{refits} of them " if refits < networks else ""
        model += f", {which}retrained on all samples"
    said = [f"The final model is {model}.", *_uses(findings, summary.inputs)]
    if any(each.words for each in findings.model.treatments):
        words, share = findings.pretreatments().iloc[0]
        said.append(f"The pretreatment with the largest share of it ({share:.0%}) was: {words}.")
    if findings.run.record.data.has_surface and any(map(is_surface, findings.genomes.history)):
        said.append(
            "Networks could join the quadratic only as far as lack of fit and validation both spoke against it."
        )
    return said


def _derived(findings: Findings) -> list[str]:
    if not findings.summary.derived or findings.summary.found_nothing:
        return []
    settings = findings.run.record.settings
    how = "genetic programming" if settings.strategy == "genetic" or settings.only_small else "random search"
    origin = "" if settings.genome else f", found within the search by {how}"
    return [f"The model also reads {in_prose(findings.summary.derived)}{origin}."]


def _uses(findings: Findings, inputs: list[str]) -> list[str]:
    if len(inputs) == findings.summary.features:
        return []
    is_unlisted = findings.summary.found_nothing or len(inputs) > MAX_LISTED_INPUTS
    named = "" if is_unlisted else f": {_input_words(findings, inputs)}"
    return [f"It uses {len(inputs):,} of the inputs{named}."]


def _teacher(findings: Findings) -> list[str]:
    candidates = counted(findings.summary.evaluations, "candidate")
    return [f"An ensemble of networks was first chosen among {candidates}, by {_validation(findings)}."]


def _small(findings: Findings) -> list[str]:
    small = findings.summary.small
    assert small and findings.small
    evolution = findings.small.evolution
    settings = findings.run.record.settings
    how = _STRATEGIES[settings.strategy]
    examples = (
        "the ensemble's predictions of the training rows and of blends of them" if evolution.taught else "the labels"
    )
    network = f"one sparse network of {counted(small.weights, 'weight')} on {counted(len(small.inputs), 'input')}"
    candidates = counted(small.evaluations, "candidate")
    opening = f"The final model is {network}, found among {candidates} by {how} (seed {settings.seed})."
    training = (
        f"Those candidates were trained by Levenberg–Marquardt on {examples}, and judged by virtual leave-one-out loss "
        "and their number of weights."
    )
    return [opening, *_uses(findings, small.inputs), training]


def _testing(findings: Findings) -> list[str]:
    data, scored = findings.run.record.data, findings.summary.scored_on
    rows = counted(scored.rows, "measurement" if data.replicates else "sample")
    folds = len(findings.summary.work) - 1
    if findings.run.record.settings.genome:
        how = f"{folds}-fold cross-validation" if folds > 1 else f"prediction of {rows} that were left out of training"
        said = [f"Performance was estimated by {how}."]
    elif data.has_test_rows:
        which = f" (those where {data.test_where})" if data.test_where else ""
        said = [f"Performance was measured on a separate test set of {rows}{which} that took no part in the search."]
    elif scored.method == "hold-out":
        said = [f"Performance was measured on a hold-out of {rows}, by repeating the whole search without them."]
    else:
        each = f", of one {data.group_noun} each" if folds == scored.units else ""
        said = [
            f"Performance was estimated by nested cross-validation, repeating the whole search without each of {folds} "
            f"outer folds{each}."
        ]
    if data.replicates:
        said.append(f"The {data.replicates}; replicates were always kept in the same fold.")
    if data.grouped:
        said.append("Samples of one group were always kept in the same fold.")
    if data.designed:
        said.append("The table is a designed experiment, so repeated runs could fall in different folds.")
    elif data.drifts:
        said.append("The inputs and the target drifted, so the folds were consecutive blocks of time.")
    elif data.units < data.rows and not (data.replicates or data.grouped):
        said.append("Samples with identical inputs were always kept in the same fold.")
    if findings.run.record.settings.starts:
        unseeded = "" if data.has_test_rows else "; the outer searches started afresh"
        said.append(f"The final search was seeded with structures from an earlier run{unseeded}.")
    return said


def _scores(findings: Findings) -> list[str]:
    summary, metric, record = findings.summary, findings.metric, findings.run.record
    linear = summary.linear_name.replace("logistic", "L2-penalised logistic")
    if summary.linear_words:
        linear += f" with {summary.linear_words}"
    name = f"{record.score_kind.capitalize()} {summary.error_name if metric == 'rmse' else metric_words(metric)}"
    averaged = ", averaged over the targets," if len(summary.targets) > 1 else ""
    score = with_interval(metric, summary.test[metric], summary.intervals[metric])
    baseline = score_form(metric, summary.test[metric])(summary.baselines["linear"][metric])
    said = [f"{name}{averaged} was {score}, against {baseline} for {linear}."]
    if summary.intervals[metric]:
        said.append(f"The interval is from a {summary.interval_method} over {record.data.group_noun}s.")
    if summary.found_nothing:
        said.append("The model was not shown to be better than chance.")
    if test := findings.run.permutation_test():
        own = max(each.evaluations for name, each in summary.work.items() if name != FINAL or len(summary.work) == 1)
        work = (
            "the whole search"
            if test.evaluations == own
            else f"a search of {counted(test.evaluations, 'candidate')} in place of {own:,}"
        )
        said.append(
            f"A permutation test, which ran {work} on the real target and on {counted(test.permutations, 'shuffle')} "
            f"of it, gave p = {test.p:.3g} for {metric_words(test.metric)}."
        )
    return said
