"""What a guess about a table may do, by what follows when it is wrong.

- It is certain: evoann acts, and says so. `roles` and `remarks` hold those rules.
- A mistake only makes the score more cautious: evoann acts, and says so. `model.replicates` holds those.
- The answer matters, and the data cannot give it: evoann asks. Those guesses are all here.
- The answer hardly matters: evoann leaves the data alone, and names what it saw.

Nothing here changes a table, and test rows never come here.
"""

from collections import defaultdict

import numpy as np
import pandas as pd

from evoann.reading import counters, outliers
from evoann.reading.designs import measured_beside_factors
from evoann.reading.leaks import find_leaks
from evoann.reading.questions import Answer, Question, ask
from evoann.reading.sheet import Sheet
from evoann.reading.source import Source
from evoann.wording import counted, listed

MAX_NAMED_CELLS = 6  # in a note
MIN_CORRELATION = 0.5  # of an input that follows the target. A wide table has some far input in most rows

Columns = dict[str, np.ndarray | pd.Categorical]


def review(sheet: Sheet, source: Source, inputs: Columns, target: pd.DataFrame, task: str) -> None:
    """Raises all the open questions at once, and adds notes to the sheet. A column with --keep is not questioned."""
    kept = {sheet.names[sheet.column(name, "--keep")] for name in source.keep}
    unconfirmed = {name: column for name, column in inputs.items() if name not in kept}
    classes = pd.factorize(target.iloc[:, 0])[0] if task == "classification" and target.size else None
    leaks = find_leaks(unconfirmed, target, classes)
    unplanned = measured_beside_factors(inputs) if target.size and classes is None else []
    others = {name: column for name, column in unconfirmed.items() if name not in leaks and name not in unplanned}
    questions = [
        *sheet.questions,
        *(_about_leak(name, goal, inputs[name], source) for name, goal in leaks.items()),
        *(_about_unplanned(name) for name in unplanned if name in unconfirmed and name not in leaks),
        *_about_counters(sheet, _numeric(others), _as_numbers(target, classes)),
    ]
    if not source.as_typed:
        measured = {} if classes is not None else {str(name): each.to_numpy() for name, each in target.items()}
        questions += _about_first_rows(sheet)
        questions += _about_outliers(sheet, _numeric(inputs), measured)
    ask(questions)


def _numeric(columns: Columns) -> dict[str, np.ndarray]:
    return {name: column for name, column in columns.items() if isinstance(column, np.ndarray)}


def _as_numbers(target: pd.DataFrame, classes: np.ndarray | None) -> np.ndarray:
    return target.to_numpy(float) if classes is None else classes[:, None] == np.arange(classes.max() + 1)


def _about_leak(name: str, goal: str, column: np.ndarray | pd.Categorical, source: Source) -> Question:
    answers = [
        Answer("it would not be known for a new sample", {"drop": name}),
        Answer("it is known before the target is", {"keep": name}),
    ]
    if not source.group and 2 * len(pd.unique(column)) <= len(column):
        answers.append(Answer("it marks batches or replicates", {"group": name}))
    return Question(f"{name!r} gives the target away: its values all but name {goal!r}. Is it an input?", answers)


def _about_unplanned(name: str) -> Question:
    answers = [
        Answer("it is another response, or only numbers the runs", {"drop": name}),
        Answer("it is known before the run", {"keep": name}),
    ]
    return Question(f"{name!r} has no planned levels, as the design's factors have. Is it an input?", answers)


def _about_counters(sheet: Sheet, numbers: dict[str, np.ndarray], target: np.ndarray) -> list[Question]:
    whole = {name: known for name, values in numbers.items() if (known := counters.countable(values)) is not None}
    suspects = [name for name, values in whole.items() if counters.climbs(values) or counters.are_serial(values)]
    shuffled = [name for name, values in whole.items() if name not in suspects and counters.never_ties(values)]
    if len(shuffled) > 1:  # a Latin hypercube, whose factors take each level once
        shuffled = []
    questions, harmless = [], []
    for name in suspects + shuffled:
        if target.size and not counters.predicts(numbers[name], target):
            harmless.append(name)
            continue
        first = listed(whole[name][:4].astype(np.int64).tolist())
        why = ", and it predicts the target" if target.size else ""
        answers = [
            Answer("it only numbers the rows, tubes or dates", {"drop": name}),
            Answer("it was measured or set", {"keep": name}),
        ]
        questions.append(Question(f"{name!r} looks like a counter ({first} …){why}. Is it an input?", answers))
    if harmless:
        sheet.notes.append(f"An input, though it looks like a counter: {listed(harmless)}. --drop leaves one out.")
    return questions


def _about_first_rows(sheet: Sheet) -> list[Question]:
    questions = []
    for sample in np.flatnonzero(np.isin(sheet.rows, sheet.unlike_rows)).tolist():
        answers = [
            Answer("it describes the columns", {"exclude": sheet.rule_for(sample)}),
            Answer("it is a sample", {"as_typed": True}),
        ]
        where = f"{sheet.file}, {sheet.places([sample])} ({listed(sheet.row(sample), 3)})"
        questions.append(Question(f"{where} is unlike the samples after it. Is it one?", answers))
    return questions


def _about_outliers(sheet: Sheet, inputs: dict[str, np.ndarray], targets: dict[str, np.ndarray]) -> list[Question]:
    """The codings bound a far input. But a code for a gap is no value at all, and a far target can ruin the fit."""
    columns = inputs | targets
    coded: dict[float, list[str]] = defaultdict(list)
    far: dict[str, np.ndarray] = {}
    for name in outliers.suspects(columns):
        codes = outliers.gap_codes(columns[name])
        for code in codes:
            coded[code].append(name)
        far[name] = outliers.far_rows(np.where(np.isin(columns[name], codes), np.nan, columns[name]))
    questions = [_about_code(sheet, code, {name: columns[name] for name in names}) for code, names in coded.items()]
    far_inputs = [(inputs[name], far[name]) for name in far if name in inputs and len(far[name])]
    unasked = []
    for name, samples in far.items():
        for sample in samples:
            if name in targets and not _is_borne_out(targets[name], sample, far_inputs):
                questions.append(_about_far_target(sheet, name, sample))
            else:
                unasked.append(f"{columns[name][sample]:.6g} in {name!r}, {sheet.places([sample])}")
    if unasked:
        more = f"; and {len(unasked) - MAX_NAMED_CELLS:,} more" if len(unasked) > MAX_NAMED_CELLS else ""
        cells = "; ".join(unasked[:MAX_NAMED_CELLS]) + more
        sheet.notes.append(f"Far from the rest of its column, and used as it is: {cells}.")
    return questions


def _is_borne_out(target: np.ndarray, sample: int, far_inputs: list[tuple[np.ndarray, np.ndarray]]) -> bool:
    """Whether an input that follows the target is far in this row too. Then the sample itself is extreme."""
    for values, far_samples in far_inputs:
        if sample in far_samples:
            others = pd.DataFrame({"input": values, "target": target}).drop(index=far_samples)
            if abs(others.corr("spearman").iloc[0, 1]) > MIN_CORRELATION:
                return True
    return False


def _about_code(sheet: Sheet, code: float, columns: dict[str, np.ndarray]) -> Question:
    name, values = next(iter(columns.items()))
    first = sheet.cell(sheet.names.index(name), int(np.argmax(values == code)))
    count = sum(np.count_nonzero(each == code) for each in columns.values())
    more = f" ({counted(count, 'such cell')}, in {listed(list(columns))})" if count > 1 else ""
    answers = [
        Answer("it stands for a gap", {"missing": f"{code:.10g}"}),
        Answer("it was measured", {"as_typed": True}),
    ]
    return Question(f"{first} looks like a code{more}. Is it one?", answers)


def _about_far_target(sheet: Sheet, name: str, sample: int) -> Question:
    answers = [
        Answer("it is wrong, and you cannot correct it", {"exclude": sheet.rule_for(sample)}),
        Answer("it is right", {"as_typed": True}),
    ]
    cell = sheet.cell(sheet.names.index(name), sample)
    return Question(f"{cell} is far from the target's other values. Is it right?", answers)
