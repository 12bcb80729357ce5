"""evoann acts where it is certain, asks where the answer matters, and otherwise leaves the data alone.

All tables are simulated.
"""

import io
import pickle
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_designs import box_behnken

import evoann
from evoann import EvoANNError, load_dataset
from evoann.inspection import Findings
from evoann.reading.outliers import far_rows
from evoann.reading.questions import OpenQuestions
from evoann.report.methods import paragraph

pytestmark = pytest.mark.usefixtures("no_reports", "few_folds")
ROWS = 40
SHUFFLED = np.random.default_rng(0).permutation(ROWS)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(table, name="t.csv"):
    table.to_csv(name, index=False)
    return name


def linear(rows=ROWS, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(10, 1, (rows, 3)), columns=["a", "b", "c"]).round(3)
    return table.assign(y=(2 * table.a + table.b + rng.normal(0, 0.2, rows)).round(2))


def answers(*arguments, **options):
    """For each question, its answers as they are typed."""
    with pytest.raises(OpenQuestions) as error:
        load_dataset(*arguments, **{"target": "y"} | options)
    return [[shlex.join(answer.arguments) for answer in question.answers] for question in error.value.questions]


def doubtful():
    table = linear().sort_values("y", ignore_index=True).assign(tube=np.arange(ROWS) + 1)
    table.loc[5, "y"] *= 100
    table.loc[[8, 9], "c"] = -999
    return saved(table)


SHAPES = {
    "counts": lambda rng, rows: rng.poisson(10 ** rng.uniform(0, 4), rows),
    "peak areas": lambda rng, rows: rng.lognormal(rng.uniform(3, 17), rng.uniform(0.05, 2), rows).round(),
    "rounded": lambda rng, rows: rng.normal(10 ** rng.uniform(1, 5), 10 ** rng.uniform(0.5, 3), rows).round(),
    "even": lambda rng, rows: rng.integers(1, rows * rng.uniform(0.5, 20), rows),
    "skewed": lambda rng, rows: rng.lognormal(0, 2, rows).round(3),
}


@settings(max_examples=150)
@given(st.sampled_from(sorted(SHAPES)), st.integers(20, 5000), st.booleans(), st.booleans(), st.integers(0, 999))
def test_a_measurement_is_never_left_out(tmp_path_factory, shape, rows, is_sorted, predicts, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: SHAPES[shape](rng, rows) for name in ("first", "second", "third")})
    table["y"] = rng.normal(size=rows) + predicts * 3 * table["first"].rank(pct=True)
    table = table.sort_values("first", ignore_index=True) if is_sorted else table
    path = saved(table, tmp_path_factory.getbasetemp() / "shapes.csv")
    try:
        data = load_dataset(path, target="y")
    except OpenQuestions:
        assert is_sorted or table["first"].min() >= 10_000 or table["first"].is_unique
        data = load_dataset(path, target="y", keep=["first"])
    np.testing.assert_allclose(data.inputs.join(data.target), table)


@pytest.mark.parametrize(
    ("values", "order"),
    [
        (np.arange(ROWS) + 1, None),
        (np.arange(ROWS) + 101, SHUFFLED),
        (np.sort(np.random.default_rng(0).choice(9000, ROWS, replace=False)), None),
        ([*range(1, 8), np.nan, *range(9, 20), 19, *range(21, 41)], None),
        (np.arange(ROWS) // 2, None),
        (7700120000 + 14 * np.arange(ROWS), SHUFFLED),
        (45301 + np.arange(ROWS) // 3 * 7, SHUFFLED),
    ],
)
def test_a_counter_is_asked_about_only_if_it_predicts_the_target(values, order):
    rows = np.arange(ROWS) if order is None else order
    harmless = load_dataset(saved(linear().assign(k=values).iloc[rows]), target="y")
    assert "k" in harmless.inputs and any("looks like a counter: 'k'" in note for note in harmless.notes)
    path = saved(linear().sort_values("y").assign(k=values).iloc[rows])
    assert answers(path) == [["--drop k", "--keep k"]]
    assert "k" in load_dataset(path, target="y", keep="k").inputs
    assert "k" not in load_dataset(path, target="y", drop="k").inputs


def test_a_dropped_number_of_samples_still_keeps_their_rows_together():
    table = linear().assign(bottle=np.arange(ROWS) // 2, y=np.repeat(linear(20).y.to_numpy(), 2))
    assert answers(path := saved(table.assign(y=table.y + linear(seed=1).a / 10))) == [
        ["--drop bottle", "--keep bottle"]
    ]
    assert "'bottle'" in load_dataset(path, target="y", drop="bottle").table.replicates


def test_the_factors_of_a_latin_hypercube_are_no_counters():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"oven": 160 + rng.permutation(24), "kneading": 5 + rng.permutation(24)})
    assert load_dataset(saved(table.assign(y=table.oven + rng.normal(size=24))), target="y").inputs.shape == (24, 2)


def test_a_measured_column_beside_planned_factors_is_asked_about():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(box_behnken(3)).add_prefix("x").assign(DPPH=rng.random(17), y=rng.random(17))
    assert answers(saved(table)) == [["--drop DPPH", "--keep DPPH"]]
    assert load_dataset("t.csv", target=["y", "DPPH"]).table.designed


def test_all_questions_are_one_error_and_each_answer_settles_its_own(cli):
    path = doubtful()
    assert answers(path) == [
        ["--drop tube", "--keep tube"],
        ["--missing -999", "--as-typed"],
        ["--exclude row=7", "--as-typed"],
    ]
    for command in ("check", "search", "compare"):
        outcome = cli(command, path, "--target", "y", "--json")
        assert (outcome.code, outcome.out) == (1, "") and "3 questions" in outcome.err and "row 7" in outcome.err
    as_typed = load_dataset(path, target="y", keep="tube", as_typed=True)
    np.testing.assert_allclose(as_typed.inputs.join(as_typed.target)[list("abcy")], pd.read_csv(path)[list("abcy")])
    mended = load_dataset(path, target="y", drop="tube", missing=-999, exclude="row=7")
    assert 7 not in mended.rows and mended.inputs.isna().sum().tolist() == [0, 0, 2]


def test_the_error_crosses_processes():
    with pytest.raises(EvoANNError) as error:
        load_dataset(doubtful(), target="y")
    assert str(pickle.loads(pickle.dumps(error.value))) == str(error.value)


def test_a_terminal_prompts_and_check_saves_the_answers(cli, monkeypatch):
    monkeypatch.setattr("evoann.cli.questions._is_terminal", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO("1\nyes\n1\n1\n"))
    outcome = cli("check", doubtful(), "--target", "y", "--save", "t.toml")
    assert "39 rows, 3 inputs" in outcome.out
    assert "evoann check t.csv --target y --save t.toml --drop tube --missing -999 --exclude row=7" in outcome.err
    assert cli("check", "t.toml", "--json").json["missing"] == 2
    assert "3 questions" in cli("check", "t.csv", "--target", "y", "--json").err


def test_the_methods_state_every_row_and_cell_that_was_left_out():
    table = pd.read_csv(doubtful())
    table.loc[20:22, "y"] = np.nan
    options = {"target": "y", "drop": "tube", "missing": "-999", "exclude": "row=7", "n_evaluations": 1}
    methods = paragraph(Findings(evoann.run_search(saved(table), **options)))
    for words in ("1 row by request: row 7.", "3 rows with no 'y': rows 22 to 24.", "'-999': 'c' in rows 10 and 11."):
        assert words in methods


def test_test_rows_are_never_judged():
    test = linear(20, seed=1)
    test.loc[3, "y"] += 300
    test.loc[4, "a"] = -999
    options = {"target": "y", "exclude": "row=5", "test": saved(test, "test.csv"), "n_evaluations": 1}
    run = evoann.run_search(saved(linear()), **options)
    assert run.summary.scored_on.rows == 20 and run.summary.test["rmse"] > 60 and run.summary.rows == ROWS - 1
    assert evoann.resume(run.folder, n_evaluations=2).summary.scored_on.rows == 20


def test_a_rows_number_is_not_confused_with_a_column_called_row():
    table = linear().assign(Row=SHUFFLED)
    table.loc[5, "y"] *= 100
    assert answers(path := saved(table)) == [["--exclude 'file row=7'", "--as-typed"]]
    assert 7 not in load_dataset(path, target="y", exclude="file row=7").rows
    with pytest.raises(EvoANNError, match=r"names no sample.*rows 2 to 41"):
        load_dataset(saved(linear()), target="y", exclude="row=1")


def test_a_far_input_is_named_and_bears_out_a_far_target():
    table = linear()
    table.loc[5, ["a", "y"]] = 100, 210
    data = load_dataset(saved(table), target="y")
    assert data.inputs.a[5] == 100 and len(data.rows) == ROWS
    assert any("100 in 'a', row 7" in note for note in data.notes)
    table.loc[5, ["a", "c"]] = 10, 100
    assert answers(saved(table)) == [["--exclude row=7", "--as-typed"]]


def test_a_long_tail_is_not_far():
    rng = np.random.default_rng(0)
    assert sum(len(far_rows(np.exp(2 * rng.normal(size=100)))) > 0 for _ in range(200)) <= 2
    assert far_rows(np.r_[rng.uniform(60, 80, 17), 4]).tolist() == [17]


@pytest.mark.parametrize(("name", "rows"), [("Mol. weight", ROWS), ("Control", ROWS + 1), ("Threshold", None)])
def test_an_unlike_first_row_is_left_out_only_if_that_is_certain(name, rows):
    samples = (linear() + 20).assign(Name=[f"jar {number}" for number in range(ROWS)])
    first = pd.DataFrame([{"a": 0.5, "b": 0.2, "c": 0.7, "y": 1.5, "Name": name}])
    path = saved(pd.concat([first, samples])[["Name", *"abcy"]])
    if rows:
        assert len(load_dataset(path, target="y").rows) == rows
    else:
        assert answers(path) == [["--exclude row=2", "--as-typed"]]


def test_the_first_class_of_a_sorted_table_is_no_annotation():
    table = linear().assign(y=["oak"] * 5 + ["steel"] * 35)
    table.loc[:4, list("abc")] += [30, 40, 50]
    assert len(load_dataset(saved(table), target="y").rows) == ROWS


def test_a_calibration_that_is_as_close_as_its_rounding_is_no_leak():
    rng = np.random.default_rng(0)
    nitrate = rng.uniform(1, 20, ROWS)
    table = pd.DataFrame({"A220": (0.05 * nitrate + rng.normal(0, 0.001, ROWS)).round(3), "y": nitrate.round(1)})
    assert list(load_dataset(saved(table), target="y").inputs) == ["A220"]
