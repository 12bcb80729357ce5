"""Which rows are one sample. All tables are simulated."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoann import EvoANNClassifier, load_dataset
from evoann.data.replicates import find_groups, neighbours
from evoann.data.table import Table
from evoann.scoring.outer_folds import assign_outer_folds


def scans(sizes, noise, inputs=12, seed=0, shuffle=True, measured=False):
    """Each row's sample, inputs and random target."""
    rng = np.random.default_rng(seed)
    sample = np.repeat(np.arange(len(sizes)), sizes)
    sample = rng.permutation(sample) if shuffle else sample
    values = rng.normal(size=(len(sizes), inputs))[sample] + noise * rng.normal(size=(len(sample), inputs))
    return sample, values, (rng.normal(size=(len(sizes), 1)) if measured else rng.integers(2, size=len(sizes)))[sample]


def units_of(values, y, ids=None, **options):
    ids = [] if ids is None else [pd.Series(ids, name="id", dtype=str)]
    return find_groups(values, y, np.zeros(values.shape[1], bool), ids=ids, **options)


def same(first, second):
    return np.array_equal(pd.factorize(np.asarray(first))[0], pd.factorize(np.asarray(second))[0])


@pytest.mark.parametrize("measured", [False, True])
@pytest.mark.parametrize(
    ("sizes", "noise"),
    [
        ([3] * 30, 0.02),
        ([3] * 30, 0.3),
        ([2] * 40, 0.2),
        ([10] * 8, 0.2),
        ([2, 3, 4] * 10, 0.1),
        ([1] * 80 + [2] * 8, 0.01),
        ([33] * 20, 0.1),
        ([15, 20, 25] * 4, 0.1),
        ([200] * 10, 0.1),
        ([1000] * 6, 0.1),
    ],
)
def test_shuffled_scans_are_found_by_their_clusters(sizes, noise, measured):
    sample, values, y = scans(sizes, noise, measured=measured)
    found = units_of(values, y)
    assert "tight clusters" in found.replicates
    assert pd.Series(found.numbers).groupby(sample).nunique().max() == 1
    assert len(set(found.numbers)) >= 0.9 * len(sizes)


@pytest.mark.parametrize("exact_pairs", [4e8, 0])
def test_a_large_table_is_judged_by_a_part_and_linked_whole(exact_pairs, monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_EXACT_PAIRS", exact_pairs)
    sample, values, y = scans([2] * 2000, 0.02)
    assert same(units_of(values, y).numbers, sample)


@pytest.mark.parametrize("measured", [False, True])
@pytest.mark.parametrize("lost", [[], [10]])
def test_scans_that_are_not_close_are_found_by_the_rhythm(lost, measured):
    sample, values, y = (
        np.delete(each, lost, axis=0) for each in scans([3] * 40, 1.0, shuffle=False, measured=measured)
    )
    found = units_of(values, y)
    assert "rhythm" in found.replicates
    assert np.mean(pd.Series(found.numbers).groupby(sample).nunique() == 1) > 0.9


def test_the_rhythm_shows_in_a_table_sorted_by_class():
    sample, values, _ = scans([3] * 40, 0.8, shuffle=False)
    assert units_of(values, sample // 20).replicates.startswith("120 rows are 40 samples in triplicate")


@pytest.mark.parametrize(
    "form",
    [
        "S{:02}",
        "S{:02}-{}",
        "oil_{}_rep{}",
        "{}.{}",
        "S{} ({})",
        "S{}{letter}",
        "S{:02}-{}.raw",
        "{}_{letter}",
        "Mill_{}_Scan{letter}",
    ],
)
def test_ids_show_replicates_however_unlike_they_are(form):
    sample, values, y = scans([3] * 20, 5.0)
    turn = pd.Series(sample).groupby(sample).cumcount()
    ids = [form.format(each + 1, at + 1, letter="ABC"[at]) for each, at in zip(sample, turn, strict=True)]
    assert same(units_of(values, y, ids).numbers, sample)


def test_one_repeat_among_single_samples_is_found_by_its_letter():
    _, values, y = scans([1] * 41, 0)
    y[40] = y[13]
    numbers = units_of(values, y, [*(f"S{n}" for n in range(40)), "s13b"]).numbers
    assert numbers[13] == numbers[40] and len(set(numbers)) == 40


@pytest.mark.parametrize(
    "ids",
    [
        [f"H-{n:02}" for n in range(96)],
        [f"{row}{column}" for row in "ABCDEFGH" for column in range(1, 13)],
        [f"{year}-{n}" for year, count in ((2019, 40), (2020, 53), (2021, 3)) for n in range(1, count + 1)],
        [f"{2000 + n // 4}-{n % 4 + 1}" for n in range(96)],
        [""] * 90 + list("abcdef"),
    ],
)
def test_ids_that_count_separate_samples_join_nothing(ids):
    assert not units_of(*scans([1] * 96, 0)[1:], ids).replicates


def test_classes_are_not_taken_for_samples():
    kind, values, _ = scans([4] * 10, 0.05, shuffle=False)
    assert not units_of(values, kind, [f"kind{each}-{n % 4 + 1}" for n, each in enumerate(kind)]).replicates


@given(st.integers(0, 999), st.integers(20, 150), st.integers(3, 30), st.booleans())
def test_ordinary_tables_have_none(seed, rows, inputs, measured):
    values = np.random.default_rng(seed).lognormal(size=(rows, inputs))
    values = values[np.argsort(values[:, 0])]
    assert not units_of(values, values[:, :1] if measured else np.arange(rows) * 2 // rows).replicates


def test_a_series_that_changes_one_setting_is_no_set_of_replicates():
    mix, values, y = scans([4] * 30, 0, shuffle=False, measured=True)
    age = np.tile([1, 2, 3, 4], 30) + 20 * mix
    assert not units_of(np.c_[values, age], y).replicates


def test_groups_add_to_replicates_and_independent_turns_them_off():
    sample, values, y = scans([3] * 30, 0.02)
    assert same(units_of(values, y, group_names=sample // 2).numbers, sample // 2)
    assert same(units_of(values, y, group_names=np.arange(90)).numbers, sample)
    assert same(units_of(values, y, independent=True).numbers, np.arange(90))
    assert len(set(units_of(np.vstack([values, values[:5]]), np.r_[y, y[:5]], independent=True).numbers)) == 90


def test_an_estimator_keeps_replicates_together():
    sample, values, y = scans([3] * 30, 0.02)
    honest, told = (
        EvoANNClassifier(n_evaluations=6, independent=each, random_state=0).fit(values, y) for each in (False, True)
    )
    assert same(honest.groups_, sample)
    assert honest.best_fitness_ > 0.6 > 0.3 > told.best_fitness_


def box_behnken(factors):
    edges = [
        np.eye(factors)[[i, j]].T @ ends
        for i, j in combinations(range(factors), 2)
        for ends in product((-1, 1), repeat=2)
    ]
    return np.vstack([edges, np.zeros((5, factors))])


def central_composite(factors):
    star = np.vstack([np.eye(factors), -np.eye(factors)]) * 2 ** (factors / 4)
    return np.vstack([list(product((-1, 1), repeat=factors)), star, np.zeros((5, factors))])


MIXTURE = [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0.5, 0.5, 0), (0.5, 0, 0.5), (0, 0.5, 0.5), *[(0.33, 0.33, 0.33)] * 3]
DESIGNS = [
    *map(box_behnken, (3, 4, 5)),
    *map(central_composite, (2, 3, 5)),
    box_behnken(3)[1:],
    np.array(MIXTURE),
    np.array(MIXTURE)[:, :2],
    np.array([*MIXTURE, (0.67, 0.17, 0.17), (0.17, 0.67, 0.17), (0.17, 0.17, 0.76)]),
]


@pytest.mark.parametrize("coded", DESIGNS, ids=lambda design: str(design.shape))
def test_the_repeated_runs_of_a_design_are_separate(coded):
    found = units_of(60 + 10 * coded, np.random.default_rng(0).normal(size=(len(coded), 1)))
    assert found.designed and len(set(found.numbers)) == len(coded)


@given(st.sampled_from(DESIGNS[:6]), st.integers(0, 999))
def test_a_design_stays_one_after_losing_two_runs(coded, seed):
    rng = np.random.default_rng(seed)
    left = np.delete(coded, rng.choice(len(coded), 2, replace=False), axis=0)
    assert units_of(60 + 10 * left, rng.normal(size=(len(left), 1))).designed


@pytest.mark.parametrize("assays", [2, 3])
def test_the_assays_of_a_run_share_a_fold(assays):
    run, rng = np.repeat(np.arange(17), assays), np.random.default_rng(0)
    values, y = box_behnken(3)[run], rng.normal(size=(17, 1))[run] + rng.normal(0, 0.05, (len(run), 1))
    found = units_of(values, y)
    assert found.designed and same(found.numbers, run)
    # Out of order, nothing tells the centre's runs apart.
    order = rng.permutation(len(run))
    assert same(units_of(values[order], y[order]).numbers, np.minimum(run, 12)[order])


def test_an_id_that_names_the_setting_leaves_the_centre_runs_apart():
    patterns = ["".join("-0+"[int(level) + 1] for level in setting) for setting in box_behnken(3)]
    y = np.random.default_rng(0).normal(size=(17, 1))
    assert len(set(units_of(box_behnken(3), y, patterns).numbers)) == 17


def test_any_number_of_scans_is_found_by_their_ids():
    sample, values, y = scans([120] * 8, 0.7)
    ids = [f"S{each}_{at}" for each, at in zip(sample, pd.Series(sample).groupby(sample).cumcount(), strict=True)]
    assert same(units_of(values, y, ids).numbers, sample)


def test_spectra_are_compared_without_their_scatter():
    sample, heights, y = scans([3] * 40, 0.01, inputs=6)
    rng, axis = np.random.default_rng(1), np.linspace(0, 1, 100)
    spectra = (1 + 0.02 * heights) @ np.exp(-np.square((axis - np.c_[[0.1, 0.16, 0.3, 0.55, 0.62, 0.7]]) / 0.05))
    scattered = spectra * rng.uniform(0.7, 1.3, (120, 1)) + rng.normal(0, 0.2, (120, 1))
    assert same(Table.build(scattered, y, "classification").groups, sample)


def test_rows_that_took_one_label_are_one_sample(tmp_path):
    sample, values, y = scans([3] * 20, 3.0)
    places = np.array(["rind top", "core", "under the rind"])[pd.Series(sample).groupby(sample).cumcount()]
    ids = [f"C{each} {place}" for each, place in zip(sample, places, strict=True)]
    pd.DataFrame(values).add_prefix("m").assign(Sample=ids).to_csv(tmp_path / "x.csv", index=False)
    labels = pd.DataFrame({"Sample": [f"C{each}" for each in sample], "y": y}).drop_duplicates()
    labels.to_csv(tmp_path / "y.csv", index=False)
    assert same(load_dataset(tmp_path / "x.csv", labels=tmp_path / "y.csv", target="y").table.groups, sample)


def log(seed, rows=200):
    walks = np.random.default_rng(seed).normal(size=(rows, 7)).cumsum(axis=0)
    return pd.DataFrame(walks, columns=[*"abcdef", "y"]).assign(Date=pd.date_range("2024-01-01", periods=rows))


@pytest.mark.parametrize("order", ["rows", "dates"])
def test_a_log_that_wanders_gets_folds_that_are_blocks_of_time(order, tmp_path):
    table = log(0).drop(columns="Date") if order == "rows" else log(0).sample(frac=1, random_state=0)
    table.to_csv(tmp_path / "log.csv", index=False)
    found = load_dataset(tmp_path / "log.csv", target="y").table
    assert "blocks of time" in found.notes[0]
    assert assign_outer_folds(found, 0).tolist() == (table.index // 40).tolist()
    assert not load_dataset(tmp_path / "log.csv", target="y", independent=True).table.drifts


@given(st.integers(0, 999), st.integers(30, 300), st.sampled_from(["y", "class", "input"]))
def test_a_table_that_is_only_sorted_does_not_drift(seed, rows, by):
    rng = np.random.default_rng(seed)
    signal = np.sort(rng.normal(size=rows))
    values = np.column_stack([signal, signal[:, None] + rng.normal(0, 0.3, (rows, 5))])[:, by != "input" :]
    y = {"y": signal, "class": np.digitize(signal, [-0.5, 0.5]), "input": signal + rng.normal(0, 0.3, rows)}[by]
    assert not Table.build(
        values, y, "classification" if by == "class" else "regression", times=[np.arange(rows)]
    ).drifts


@pytest.mark.parametrize("inputs", [1, 2, 6])
@pytest.mark.parametrize("measured_again", [False, True])
def test_nine_random_samples_in_triplicate_are_no_design(inputs, measured_again):
    sample, values, y = scans([3] * 9, 0, inputs, measured=True)
    found = units_of(values, y + measured_again * np.random.default_rng(0).normal(0, 0.1, y.shape))
    assert not found.designed and same(found.numbers, sample)


@pytest.mark.parametrize(("sizes", "folds"), [([1] * 20, 20), ([3] * 12, 12), ([1] * 21, 5), ([10] * 12, 5)])
def test_the_smallest_tables_leave_one_sample_out(sizes, folds):
    sample, values, y = scans(sizes, 0.02, measured=True)
    assert len(set(assign_outer_folds(Table.build(values, y, "regression", sample), 0))) == folds


def test_a_counter_that_begins_afresh_in_each_class_names_no_replicates(tmp_path):
    _, values, _ = scans([1] * 40, 0)
    frame = pd.DataFrame(values).add_prefix("m").assign(ID=[*range(1, 25), *range(1, 17)], y=["a"] * 24 + ["b"] * 16)
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert load_dataset(tmp_path / "t.csv", target="y").table.n_groups == 40
