import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoann import EvoANNError, run_search, validate
from evoann.comparison.permutation import count_as_good, shuffled
from evoann.data.table import Outputs, Table

QUICK = {"folds": 2, "ensemble": 2, "epochs": [1, 20], "radial": []}
pytestmark = pytest.mark.usefixtures("no_reports", "few_folds")


def simulated(path, signal=True, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(40, 3)), columns=list("abc"))
    labels = np.where(frame["a"] > 0, "high", "low")
    frame.assign(y=labels if signal else rng.permutation(labels)).to_csv(path, index=False)
    return path


def search(folder, data, **options):
    options = options if "time_budget" in options else {"n_evaluations": 2} | options
    return run_search(data, target="y", out=folder / "run", search_space=QUICK, n_jobs=1, **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("validate")
    return search(folder, simulated(folder / "t.csv"))


def test_real_signal_gives_the_smallest_p(run, cli, no_reports):
    no_reports.reset_mock()
    outcome = cli("validate", run.folder, "--permutations", 19, "--jobs", 1, "--json")
    found = outcome.json
    assert found["p"] == 1 / 20
    assert len(set(found["permuted"])) == found["permutations"] == 19
    assert found["observed"] == pytest.approx(run.result["test"]["log_loss"], rel=1e-12)
    assert (found["metric"], found["evaluations"], found["round"]) == ("log_loss", 2, 0)
    assert json.loads((run.folder / "validation.json").read_bytes()) == found
    assert [call.args[0].folder for call in no_reports.call_args_list] == [run.folder]
    assert "left" in outcome.err


def test_labels_that_mean_nothing_give_p_values_all_over_the_range(tmp_path):
    found = []
    for seed in range(10):
        data = simulated(tmp_path / f"{seed}.csv", signal=False, seed=seed)
        found.append(validate(search(tmp_path / str(seed), data, n_evaluations=1), 9, n_jobs=1)["p"])
    # Uniform on 0.1 to 1: the mean of ten is 0.55, with a deviation of 0.09.
    assert 0.3 < np.mean(found) < 0.8 and found.count(0.1) <= 3 and len(set(found)) >= 4


def test_smaller_budget_is_for_both_sides_and_cores_change_nothing(run, cli, tmp_path):
    smaller = validate(run.folder, 1, n_evaluations=1, overwrite=True, n_jobs=1)
    alone = search(tmp_path, run.folder.parent / "t.csv", n_evaluations=1)
    assert smaller["observed"] == pytest.approx(alone.result["test"]["log_loss"], rel=1e-12)
    assert smaller == validate(alone, 1, n_jobs=2)
    assert "0 of 1 shuffles" in cli("validate", run.folder, "--permutations", 1, "--evaluations", 1).out


@pytest.mark.parametrize("smaller", [["--permutations", 1], ["--permutations", 2, "--evaluations", 1]])
def test_a_larger_test_is_replaced_only_on_request(run, cli, smaller):
    larger = validate(run.folder, 2, overwrite=True, n_jobs=1)
    assert "--overwrite" in cli("validate", run.folder, *smaller).err
    assert run.permutation_test().model_dump() == larger
    replaced = cli("validate", run.folder, *smaller, "--overwrite", "--json").json
    assert run.permutation_test().model_dump() == replaced != larger


def test_timed_run_is_repeated_at_its_recorded_work(run, tmp_path):
    timed = search(tmp_path, run.folder.parent / "t.csv", time_budget=0.05)
    assert validate(timed, 1, n_jobs=1)["observed"] == pytest.approx(timed.result["test"]["log_loss"], rel=1e-12)


def test_test_file_run_ignores_structures_chosen_on_real_labels(run, tmp_path):
    data, test = run.folder.parent / "t.csv", simulated(tmp_path / "test.csv", seed=1)
    plain = search(tmp_path / "plain", data, test=test, metric="auc")
    seeded = search(tmp_path / "seeded", data, test=test, metric="auc", start_from=run.folder)
    found = validate(plain, 4, n_jobs=1)
    assert (found["observed"], found["p"]) == (plain.result["test"]["auc"], 1 / 5)
    assert validate(seeded, 4, n_jobs=1) == found


def test_refusals(run, cli):
    assert "at least 1" in cli("validate", run.folder, "--permutations", 0).err
    assert "not a run folder" in cli("validate", run.folder.parent).err
    with run.writing(), pytest.raises(EvoANNError, match="Another evoann process"):
        validate(run.folder, 1)


def test_ties_count_against_the_model():
    assert count_as_good("accuracy", 0.3, [0.1 + 0.2 - 1e-16, 0.2, 0.4]) == 2
    assert count_as_good("rmse", 1.0, [0.5, 2.0, 3.0]) == 1


def shuffle(y, units, seed=0):
    table = Table(None, Outputs(("y",)), np.zeros((len(y), 1)), np.asarray(y), np.asarray(units), False)
    return shuffled(table, np.random.default_rng(seed)).y


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(0, 2)), min_size=1, max_size=12), st.integers(0, 99))
def test_groups_of_any_size_exchange_their_one_label(groups, seed):
    sizes, labels = np.array(groups).T
    units = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
    after = pd.Series(shuffle(labels[units], units, seed)).groupby(units)
    assert (after.nunique() == 1).all()
    assert sorted(after.first()) == sorted(labels)


@given(st.lists(st.integers(2, 9), min_size=1, max_size=20), st.integers(0, 99))
def test_mixed_groups_each_take_one_donors_labels_with_targets_kept_together(sizes, seed):
    units = np.repeat(np.arange(len(sizes)), sizes)
    after = shuffle(np.c_[np.arange(len(units)), units], units, seed)
    np.testing.assert_array_equal(units[after[:, 0]], after[:, 1])
    assert sorted(np.unique(np.c_[units, after[:, 1]], axis=0)[:, 1]) == list(range(len(sizes)))


def test_signal_survives_neither_in_sorted_batches_nor_in_groups_of_unique_sizes():
    y = np.tile(np.repeat([0, 1], 50), 4)
    after = shuffle(y, np.repeat(np.arange(4), 100))
    assert after.sum() == y.sum()
    assert 0.4 < np.mean(after == y) < 0.6
    units = np.repeat(np.arange(12), np.arange(2, 14))
    level = units + np.linspace(0, 0.1, len(units))
    assert np.mean(shuffle(level[:, None], units)[:, 0].astype(int) == units) < 0.5
