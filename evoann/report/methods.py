"""What a paper needs to say of a run, and the command that repeats it."""

import json
from collections import Counter

import numpy as np

from evoann.errors import EvoANNError
from evoann.inspection import Findings
from evoann.metrics import DEFAULT_METRIC
from evoann.run import FINAL, Run
from evoann.run.files import reading
from evoann.space import load_space
from evoann.tables import Source, command_line
from evoann.wording import counted, metric_words, number, shell_words, some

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
    return " ".join(sentence for part in (_data, _search, _model, _testing, _scores) for sentence in part(findings))


def _data(findings: Findings) -> list[str]:
    data, classes, values = findings.run.info["data"], findings.model.classes_, findings.run.sample()
    aim = some(data["targets"]) + ("" if classes is None else f" ({len(classes)} classes)")
    groups = f" in {data['units']:,} groups" * data["grouped"]
    said = [
        f"Feed-forward neural networks were built with evoann {findings.run.info['evoann']} to predict {aim} from "
        f"{counted(data['features'], 'input')}, on {data['rows']:,} {'simulated ' * data['simulated']}samples{groups}."
    ]
    categorical = findings.model.schema.categorical
    steps = {
        "categories were one-hot coded": categorical.any(),
        "missing numbers were set to the median and flagged": np.isnan(values[:, ~categorical]).any(),
        "non-detects were set to half the smallest detected value (to that value, where it was not positive)": (
            np.isneginf(values).any()
        ),
    }
    done = [step for step, applies in steps.items() if applies]
    return [*said, "; ".join(["Inputs were coded using training rows only", *done]) + "."]


def _search(findings: Findings) -> list[str]:
    settings, result, history = findings.run.info["settings"], findings.result, findings.genomes.history
    space, work = settings["space"], result["work"][FINAL]
    made = Counter(each.operator for each in history)
    starts = made["start"] + made["fallback"]
    preset = starts == len(history)
    how = "among preset candidates" if preset else "by " + _STRATEGIES[settings["strategy"]].format_map(space)
    limits = f" (up to {counted(space['depth'][1], 'hidden layer')} of up to {space['width'][1]} units)"
    said = [
        f"Input coding, architecture{limits * (space['depth'][1] > 0)} and training settings were chosen {how}, "
        f"judged by {metric_words(settings['metric'])} in {_validation(findings)}.",
        f"The final search evaluated {counted(len(history), 'candidate')}"
        + (f" ({starts} preset)" if starts and not preset else "")
        + (f" on {work['rows']:,} randomly drawn rows" if work["rows"] < result["rows"] else "")
        + f", with seed {settings['seed']}.",
    ]
    if dropped := sum(each.status == "dropped" for each in history):
        said.append(
            f"Of its candidates, {dropped:,} did not complete validation, having scored poorly on the first folds."
        )
    if (outer := {each["evaluations"] for name, each in result["work"].items() if name != FINAL}) - {len(history)}:
        said.append(f"Each outer search evaluated {f'{min(outer):,} to ' * (len(outer) > 1)}{max(outer):,}.")
    if space["weights"] == "evolved":
        said.append("Weights were evolved by mutation and selection, without gradients.")
    else:
        said.append(f"Networks were trained by {some(sorted({_TRAINERS[each.genome.trainer] for each in history}))}.")
        said += [_WEIGHTS[space["weights"]]] * any(each.inherited for each in history)
    if work["screening_rounds"]:
        screening = "correlation" + " and recursive elimination" * (work["screening_rounds"] > 1)
        cap = f", and the model was limited to {settings['max_features']}" if settings["max_features"] else ""
        said.append(f"Within each search, inputs were ranked by {screening}{cap}.")
    return said


def _validation(findings: Findings) -> str:
    scored = len(findings.result["best"]["fold_losses"])
    snapshot = findings.run.journal().snapshot
    with reading(snapshot), np.load(snapshot) as arrays:  # this one array, and none of the weights
        folds = np.unique(arrays["inner_folds"])
    if folds[0] < 0:  # some rows were only ever trained on
        return counted(scored, "validation split")
    return f"{len(folds)}-fold cross-validation" + f", done {scored // len(folds)} times" * (scored > len(folds))


def _model(findings: Findings) -> list[str]:
    settings, result = findings.run.info["settings"], findings.result
    networks, work = result["networks"], result["work"][FINAL]
    genomes = len({member.genome for member in findings.model.members})
    if settings["objective"] == "size":
        model = "the smallest surviving candidate whose validation loss was close to the best"
    elif settings["space"]["ensemble"] == 1:
        model = "the best candidate"
    else:
        model = (
            f"{'a weighted mean of ' * (networks > 1)}{counted(networks, 'network')} from "
            f"{counted(genomes, 'candidate')}, chosen by bagged greedy ensemble selection"
        )
    which = f"{work['refits']} of them " * (work["refits"] < networks)
    refitted = f", {which}retrained on all the search's rows" * bool(work["refits"])
    tempered = " Its probabilities were temperature-scaled on validation predictions."
    return [
        f"The final model is {model}{refitted}; it uses {counted(len(result['inputs']), 'input')}."
        + tempered * (not np.isclose(findings.model.sharpness, 1))
    ]


def _testing(findings: Findings) -> list[str]:
    data, scored = findings.run.info["data"], findings.result["scored_on"]
    rows, folds = f"{scored['rows']:,} samples", len(findings.result["work"]) - 1
    if data["test"]:
        said = [f"Performance was measured on a separate test set of {rows} that took no part in the search."]
    elif scored["method"] == "hold-out":
        said = [f"Performance was measured on a hold-out of {rows}, by repeating the whole search without them."]
    else:
        said = [
            f"Performance was estimated by nested cross-validation: the whole search was repeated for each of {folds} "
            "outer folds, without that fold's samples, and the held-out predictions were pooled."
        ]
    if data["grouped"]:
        said.append("Samples of one group were always kept in the same fold.")
    elif data["designed"]:
        said.append("The inputs took few combinations, so replicates could fall in different folds.")
    elif data["units"] < data["rows"]:
        said.append("Samples with identical inputs were always kept in the same fold.")
    if findings.run.info["settings"]["starts"]:
        unseeded = "; the outer searches started afresh" * (not data["test"])
        said.append(f"The final search was seeded with structures from an earlier run{unseeded}.")
    return said


def _scores(findings: Findings) -> list[str]:
    result, metric, scored = findings.result, findings.metric, findings.result["scored_on"]
    score, low, high = map(number, (result["test"][metric], *result["intervals"][metric]))
    classifies = findings.model.classes_ is not None
    linear, constant = (
        number(result["baselines"][name][metric]) for name in ("linear", "majority" if classifies else "mean")
    )
    grouped = findings.run.info["data"]["grouped"]
    units = "groups" if grouped else "distinct samples" if scored["units"] < scored["rows"] else "samples"
    wilson = ", no narrower than Wilson's interval" * metric.endswith("accuracy")
    said = [
        f"Held-out {metric_words(metric)}{', averaged over the targets,' * (len(result['targets']) > 1)} was {score} "
        f"(95% interval {low} to {high}; percentile bootstrap over {units}{wilson}), against {linear} for "
        f"{'L2-penalised logistic' if classifies else 'ridge'} regression and {constant} for always predicting the "
        f"{'majority class' if classifies else 'mean'}."
    ]
    if test := findings.validation():
        said.append(
            f"A permutation test, which repeated the whole search on {counted(test['permutations'], 'shuffle')} of the "
            f"target, gave p = {test['p']:.3g} for {metric_words(test['metric'])}."
        )
    return said


def command(run: Run) -> str:
    """The search as it was typed, where that alone fixes the result; or else a replay of its recorded work."""
    info, settings, budget = run.info, run.info["settings"], run.info["budget"]
    clocked = budget["planned_seconds"] or budget["round"] or budget["work"]
    if clocked or settings["starts"] or not _has_named_space(run):
        return shell_words("evoann", "replay", run.folder)
    options = {
        "test": (info["data"]["test"], None),
        "space": (info["space_name"], None),
        "metric": (settings["metric"], DEFAULT_METRIC[info["data"]["task"]]),
        "max-features": (settings["max_features"], None),
        "objective": (settings["objective"], "loss"),
        "strategy": (settings["strategy"], "genetic"),
        "evaluations": (budget["evaluations"], None),
        "seed": (settings["seed"], None),
    }
    given = [word for name, (value, usual) in options.items() if value != usual for word in (f"--{name}", value)]
    return shell_words("evoann", "search", *command_line(Source.from_dict(info["data"]["source"])), *given)


def _has_named_space(run: Run) -> bool:
    """Not so when the space was given from Python, or its file has changed or gone."""
    try:
        return json.loads(load_space(run.info["space_name"]).model_dump_json()) == run.info["settings"]["space"]
    except EvoANNError:
        return False
