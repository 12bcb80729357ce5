"""Opening runs of formats 1 and 2. Each function turns what a file held then into what it would hold today.

A run that is carried on has files of both forms, so each function leaves today's form as it is.
"""

import json
import re
from ast import literal_eval
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.replicates.partitions import equal_rows, joined
from evoann.data.schema import Schema
from evoann.families.dense.network import DenseNetwork
from evoann.model.weights import Weights
from evoann.plain import from_plain, to_plain
from evoann.reading import Dataset
from evoann.reading.dataset import encode_like
from evoann.runs.records import RunRecord, SearchOutcome, StoredGroups
from evoann.storage.files import Arrays

Plain = dict[str, Any]


# run.json and result.json


def record(plain: Plain) -> Plain:
    if plain["format"] == 1:
        _spell_out_format1_reading(plain["data"])
    if plain["format"] <= 2:
        _spell_out_format2_reading(plain["data"])
        settings = plain["settings"]
        settings["starts"] = list(map(_genome, settings["starts"]))
        settings["space"].setdefault("target_codings", ["standard"])
        settings["space"]["start"] = list(map(_start, settings["space"]["start"]))
    return plain


def _spell_out_format1_reading(data: dict[str, Any]) -> None:
    """As options, what format 1 did unasked: its weights depend on the table being read so."""
    reading, notes = data["reading"], " ".join(note for note in data["notes"] if not note.startswith("Test rows"))
    reading["measured_in"] = dict.fromkeys(reading["percent"], "%")
    for source in (data["source"], reading["source"]):
        source |= {"as_typed": True, "percent_as_fraction": True}
    if encoding := re.search(r"The text was read as (\S+)\. ", notes):
        data["source"].setdefault("encoding", encoding[1])
    if "Cells are separated by" in notes and not reading["comma"]:
        data["source"].setdefault("decimal", "point")


def _spell_out_format2_reading(data: dict[str, Any]) -> None:
    """Formats 1 and 2 recorded how the labels were joined, and what was left out, only in their notes."""
    for source in (data["source"], data["reading"]["source"]):
        source["format2_rules"] = True
    for note in data["notes"]:
        if joined := re.fullmatch(r"Joined the labels by (['\"].*['\"]) and (['\"].*['\"])\.", note):
            data["source"] |= {"id": literal_eval(joined[1]), "labels_id": literal_eval(joined[2])}
    omission = re.compile(r"(Test rows: )?(Left out (?!what comes)|So are cells|.* is far from the column's)")
    data["omissions"] = list(filter(omission.match, data["notes"]))


def _start(keys: Plain) -> Plain:
    """It had the genes of both families."""
    if "kind" in keys:
        return keys
    shared = ("coding", "target_coding", "scatter", "derivative", "window", "scaled", "small_table")
    if keys.get("radial"):
        names = [*shared, "radial", "scale_spread"]
    else:
        names = [name for name in keys if name not in ("radial", "scale_spread")]
    return {name: keys[name] for name in names if keys.get(name) is not None}


def _genome(genes: Plain) -> Plain:
    """A radial genome was a dense one with the trainer "exact"."""
    if "kind" in genes:
        return genes
    if genes["trainer"] != "exact":
        return genes | {"kind": "dense"}
    return genes | {
        "kind": "radial",
        "shape": (genes["activations"] or ["linear"])[0],
        "centres": sum(genes["hidden"]) or 1,
        "steps": genes["epochs"],
        "rows": genes["batch_size"],
    }


def evaluation(plain: Plain) -> Plain:
    if "kind" in plain["genome"]:
        return plain
    genome, operator = _genome(plain["genome"]), plain["operator"]
    if genome["kind"] == "radial":
        operator = {"units": "weights", "layers": "activation"}.get(operator, operator)
    return plain | {"genome": genome, "operator": operator}


def summary(plain: Plain, verdict: Callable[[], bool | None]) -> Plain:
    if "better_than_chance" not in plain:
        plain["better_than_chance"] = verdict()
    return {"derived": []} | plain | {"best": evaluation(plain["best"])}


# A search's files


def evolution(plain: Plain) -> Plain:
    population = plain["population"]
    if "champions" in population:
        population["members"] = population["champions"]
        population["ancestry"] = {each["id"]: each for each in population["ancestry"]}
    return plain


def snapshot(journal: Path | None, facts: Plain, arrays: Arrays) -> Plain:
    """The shapes of its weights follow from the genomes in the `journal`. Without that they are left out."""
    members = {}
    if journal and facts.get("has_weights", True):
        lines = journal.read_bytes().splitlines()
        for id in {id for population in facts["populations"] for id in population}:
            members[id] = _member(json.loads(lines[id]), arrays, facts["outputs"])
    return facts | {"inner_folds": arrays["inner_folds"], "members": members}


def _member(line: Plain, arrays: Arrays, outputs: int) -> Plain:
    id = line["id"]
    folds = len(line["fold_losses"])
    genes = _genome(line["genome"])
    is_dense = genes["kind"] == "dense"
    units = (*genes["hidden"], outputs) if is_dense else (1, 1)
    keys = arrays[f"{id}.columns"]

    def by_fold(flat: np.ndarray) -> list[Weights]:
        found: list[Weights] = []
        for columns in np.split(keys[folds:], np.cumsum(keys[: folds - 1])):
            found.append(Weights.from_flat(columns, units, flat[sum(each.size for each in found) :]))
        return found

    trained = by_fold(arrays[f"{id}.trained"])
    starting = arrays.get(f"{id}.starting")
    return {
        "weights": trained if starting is None else by_fold(starting),
        "networks": [DenseNetwork(tuple(genes["activations"]), each.layers) for each in trained if is_dense],
        "predictions": arrays[f"{id}.predictions"],
    }


def outcome(facts: Plain, arrays: Arrays) -> Plain:
    def named(prefix: str) -> Arrays:
        return {name.removeprefix(prefix): each for name, each in arrays.items() if name.startswith(prefix)}

    small = {"small_predictions": named("predictions."), "small_supports": named("support.")}
    return facts | arrays | small | {"spent": facts["work"]}


def is_incomplete(outcome: SearchOutcome, record: RunRecord) -> bool:
    """Format 1 kept no baseline or small network with a search. Resuming adds them."""
    lacks_baseline = outcome.predictions is not None and outcome.linear is None
    return lacks_baseline or (record.settings.evolves_small and not outcome.spent.small)


# Other archives


def flat(facts: Plain, arrays: Arrays) -> Plain:
    """An entry for each field; for a field of a field, with a dot between their names."""
    nested: Plain = {}
    for key, array in arrays.items():
        *owners, name = key.split(".")
        place = nested
        for owner in owners:
            place = place.setdefault(owner, {})
        name = {"units": "groups", "groups": "group_names"}.get(name, name)
        place[name] = array if array.ndim else array.item()
    return nested


def domain(facts: Plain, arrays: Arrays) -> Plain:
    """A part that it lacked had no entries."""
    nested = flat(facts, arrays)
    numbers = nested.get("numbers")
    return nested | {"numbers": numbers and {"residuals": None} | numbers}


def model(facts: Plain, arrays: Arrays, record: RunRecord) -> Plain:
    """Its gap codes and percents were in the record alone."""
    schema = record.data.reading.applied_to(from_plain(Schema, facts["schema"]))
    owned: dict[str, Arrays] = defaultdict(dict)
    for key, array in arrays.items():
        owner, _, name = key.partition(".")
        owned[owner][name] = array
    codings = [_coding(each, owned[f"coding{number}"]) for number, each in enumerate(facts["codings"])]
    members = [
        each | {"coding": codings[each["coding"]], "steps": _steps(each, owned[f"member{number}"])}
        for number, each in enumerate(facts["members"])
    ]
    return facts | {"schema": to_plain(schema), "members": members}


def _coding(facts: Plain, arrays: Arrays) -> Plain:
    pretreatment, expansion = facts.get("pretreatment"), None
    if pretreatment:
        pretreatment = {
            "spectrum": pretreatment,
            "treatment": [pretreatment[gene] for gene in ("scatter", "derivative", "window", "scaled", "bands")],
            "reference": arrays["reference"],
            "floor": arrays["spectrum_floor"],
            "filter": arrays["filter"],
        }
    if arrays["projection"].size:
        expansion = {"kind": "Components", "projection": arrays["projection"]}
    elif arrays["bin_source"].size:
        expansion = {"kind": "Bins"} | {name: arrays[f"bin_{name}"] for name in ("source", "middle", "slope")}
    elif facts["name"] == "quadratic" and arrays["numeric"].size:
        first, second = np.triu_indices(len(arrays["numeric"]))
        expansion = {"kind": "Products", "first": first, "second": second}
    return {
        "name": facts["name"],
        "numeric": arrays["numeric"],
        "pretreatment": pretreatment,
        "fill": {"gap": arrays["fill"], "non_detect": arrays["floor"]},
        "asinh": arrays,
        "scale": facts | arrays,
        "expansion": expansion,
        "flags": {"input": arrays["flag_input"], "level": arrays["flag_level"]},
    }


def _steps(member: Plain, arrays: Arrays) -> list[Plain]:
    steps: list[Plain]
    if "network" in member:
        steps = [{"kind": "SparseNetwork", **member["network"]}]
    elif "shape" in member:
        steps = [{"kind": "RadialNetwork", "shape": member["shape"], **arrays}]
    else:
        steps = [{"kind": "DenseNetwork", **member, "weights": _layers(arrays[""], member["units"])}]
    if member.get("two_classes"):
        steps.append({"kind": "FirstClass"})
    if "ceiling" in arrays:
        steps.append({"kind": "Logarithm", **arrays})
    return steps


def _layers(flat: np.ndarray, units: list[int]) -> list[np.ndarray]:
    """The first layer's inputs follow from the weights that the later ones leave."""
    later = [count * (below + 1) for below, count in pairwise(units)]
    parts = np.split(flat, np.cumsum([len(flat) - sum(later), *later])[:-1])
    return [part.reshape(count, -1) for part, count in zip(parts, units, strict=True)]


# Reading a run's table again. Its weights depend on the rules that it was made by, so these never change.


def format1_groups(dataset: Dataset, test: Dataset | None) -> StoredGroups:
    """Format 1 did not store which rows belong together."""
    table = dataset.table_with(np.zeros(0, int))
    groups = _groups(table.values, dataset.group_names)
    if test is None:
        return StoredGroups(groups)
    group_names = None
    if dataset.group_names is not None and test.group_names is not None:
        group_names = np.concatenate([dataset.group_names, test.group_names]).astype(str)
    trained, tested = np.split(
        _groups(np.vstack([table.values, encode_like(table, test)[0]]), group_names), [len(groups)]
    )
    is_new = ~np.isin(tested, trained)
    return StoredGroups(groups, test.rows[is_new], tested[is_new])


def _groups(values: np.ndarray, group_names: np.ndarray | None) -> np.ndarray:
    """Copies and groups. Copies were split where few combinations, each repeated, filled a tenth of their grid."""
    groups = equal_rows(values)
    combinations = int(groups.max()) + 1
    if combinations <= 100 and len(values) >= 2 * combinations:
        levels = [len(np.unique(column)) for column in values[np.unique(groups, return_index=True)[1]].T]
        if combinations < 5 or np.log(levels).sum() <= np.log(10 * combinations):
            groups = np.arange(len(values))
    return groups if group_names is None else joined(groups, pd.factorize(group_names, use_na_sentinel=False)[0])


FAR = 5  # widths of the range of the other values
MIN_OTHER_VALUES = 10  # different ones; fewer do not show a column's range
TAIL_FACTOR = 1.5  # on logs, a slip's jump is longer than the whole way from the median to the next value
MIN_RATIO = 8  # a misplaced decimal mark divides by ten at the least
MAX_SLIPS = 2  # at each end of a column: more are a kind of sample. A long table may have one in ROWS_PER_SLIP
ROWS_PER_SLIP = 500
SCREENED_ROWS = 2000  # enough to tell which columns deserve a closer look
_GAP_CODE = re.compile(r"-99+(\.9+)?|999+(\.9+)?")


def without_slips(dataset: Dataset) -> Dataset:
    """Format 2 took them out unasked. One in an input becomes a gap, and a row with one in its target is left out."""
    if not dataset.source.format2_rules or dataset.source.as_typed:
        return dataset
    inputs, target = dataset.inputs.copy(), dataset.target
    classes = pd.factorize(target.iloc[:, 0])[0] if dataset.task == "classification" else None
    numbers = inputs.select_dtypes(float)
    if classes is None:
        numbers = numbers.join(target)
    kept = np.ones(len(inputs), bool)
    for at, rows in _find_slips(list(numbers.to_numpy().T), classes).items():
        if numbers.columns[at] in target:
            kept[rows] = False
        else:
            inputs.loc[rows, numbers.columns[at]] = np.nan
    return replace(
        dataset,
        inputs=inputs[kept],
        target=target[kept],
        rows=dataset.rows[kept],
        ids=None if dataset.ids is None else dataset.ids[kept],
        group_names=None if dataset.group_names is None else dataset.group_names[kept],
    )


def _find_slips(columns: list[np.ndarray], classes: np.ndarray | None) -> dict[int, np.ndarray]:
    """The rows of the slips in each column that has any.

    A code such as -999 is one however often it comes. Another far value is one only if nothing bears it out:
    neither a second far value in its row, nor the other samples of its class.
    """
    codes, far = {}, {}
    for at in _suspect_columns(columns):
        values = np.where(np.isfinite(columns[at]), columns[at], np.nan)
        codes[at] = _gap_codes(values)
        values[codes[at]] = np.nan
        far[at] = _far_values(values)
    in_row = np.bincount(np.concatenate([np.zeros(0, int), *far.values()]))
    slips = {}
    for at, rows in far.items():
        rows = rows[in_row[rows] == 1]
        if classes is not None:
            rows = rows[2 * np.bincount(classes[rows])[classes[rows]] < np.bincount(classes)[classes[rows]]]
        rows = np.union1d(rows, codes[at])
        if len(rows):
            slips[at] = rows
    return slips


def _suspect_columns(columns: list[np.ndarray]) -> list[int]:
    """Those that could hold a code, or have a value a good way from their middle ones."""
    if not columns or len(columns[0]) <= MIN_OTHER_VALUES:
        return []
    step = 1 + len(columns[0]) // SCREENED_ROWS
    ordered = np.sort(np.array([each[::step] for each in columns]), axis=1)
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)
    first, last = (ordered[np.arange(len(columns)), (share * counts).astype(int)] for share in (0.3, 0.7))
    low, high = (np.array([end.reduce(each) for each in columns]) for end in (np.fmin, np.fmax))
    with np.errstate(invalid="ignore"):
        is_wide = (high - low > FAR * (last - first)) | (low <= -99) | (high >= 999)
    return np.flatnonzero(is_wide).tolist()


def _gap_codes(values: np.ndarray) -> np.ndarray:
    is_code = np.zeros(len(values), bool)
    for end in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if _GAP_CODE.fullmatch(f"{end:.10g}") and len(others := np.unique(values[abs(values - end) > 0])) > 3:
            jump = max(others[0] - end, end - others[-1])
            is_code |= (values == end) & (end < 0 <= others[0] or jump > FAR * (others[-1] - others[0]))
    return np.flatnonzero(is_code)


def _far_values(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values[~np.isnan(values)])
    most = max(MAX_SLIPS, len(ordered) // ROWS_PER_SLIP)
    usual = ordered[most:-most]
    if np.count_nonzero(np.diff(usual)) + 2 * most < MIN_OTHER_VALUES or usual[0] == usual[-1]:
        return np.zeros(0, int)
    middle = np.median(abs(usual[usual != 0]))
    is_far = np.zeros(len(values), bool)
    for outwards, other_end in ((ordered[-most - 1 :], usual[0]), (ordered[most::-1], usual[-1])):
        inner, outer = outwards[:-1], outwards[1:]
        with np.errstate(all="ignore"):
            widths = abs((outer - inner) / (inner - other_end))
            log_jump = np.log(abs(outer / inner))
            too_large = (widths > FAR) & (log_jump > TAIL_FACTOR * np.log(abs(inner) / middle))
            too_small = (outer * inner > 0) & (
                -log_jump > np.maximum(FAR * abs(np.log(inner / other_end)), np.log(MIN_RATIO))
            )
        jumps = np.flatnonzero(too_large | too_small)
        if len(jumps):
            is_far |= np.isin(values, outer[jumps[0] :])
    return np.flatnonzero(is_far)
