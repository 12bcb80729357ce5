"""What a user can change of the genetic algorithm, and see of it. The table is simulated."""

import io

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

import evoann
from evoann.cli.live import LiveSearch
from evoann.families.dense.genome import DenseGenome
from evoann.inspection import Genomes
from evoann.progress import Bar
from evoann.search.history import Evaluation
from evoann.search.selection import survivors

pytestmark = pytest.mark.usefixtures("no_reports", "few_folds")
X = pd.DataFrame(np.random.default_rng(0).normal(size=(45, 3)), columns=["a", "b", "c"])
TABLE = X.assign(y=X["a"] - X["b"] ** 2)
SPACE = {"start": [], "depth": [0, 2], "epochs": [5, 10], "population": 4, "parallel": 2, "folds": 2}


def history(evolution, **keys):
    space = SPACE | keys | {"evolution": evolution}
    return (
        evoann.EvoANNRegressor(search_space=space, n_evaluations=40, n_jobs=1, random_state=0).fit(X, X["a"]).history_
    )


def search(out, **options):
    options = {"search_space": SPACE, "n_evaluations": 10, "n_jobs": 1} | options
    return evoann.run_search(TABLE[:35], test=options.pop("test", TABLE[35:]), target="y", out=out, **options)


def test_the_table_decides_the_operators():
    assert "crossover" not in set(history({"crossover": 0})["operator"])
    assert set(history({"crossover": 1})["operator"][6:]) == {"crossover"}
    others = dict.fromkeys(("crossover", "training", "activation", "weights", "coding", "inputs", "random"), 0)
    assert set(history(others)["operator"][2:]) == {"units", "layers"}
    assert set(history(others, depth=1, width=4)["operator"][2:]) == {"copy"}


def test_a_large_tournament_always_takes_the_best():
    found = history({"tournament": 1000, "crossover": 0})
    for child in found[found["parents"].map(bool)].itertuples():
        assert child.parents == (found["fitness"][: child.id - 1].idxmin(),)


def test_the_places_beside_the_elite_go_to_the_youngest():
    ranked = tuple(Evaluation(id, (), "", False, DenseGenome(coding=f"pca{id + 1}"), "ok", id) for id in range(5))
    kept = {elite: [each.id for each in survivors(ranked, 3, elite)] for elite in (0, 2, 24)}
    assert kept == {0: [0, 3, 4], 2: [0, 1, 4], 24: [0, 1, 2]}


@pytest.mark.parametrize(
    ("evolution", "message"),
    [
        ({"crosover": 1}, "Did you mean 'crossover'"),
        ({"crossover": 5}, "evolution.crossover = 5"),
        ({"units": -1}, "evolution.units = -1"),
        (3, r"\[evolution\]"),
    ],
)
def test_a_mistake_in_the_table_is_named(evolution, message):
    with pytest.raises(evoann.EvoANNError, match=message):
        history(evolution)


def worst_error(y, predicted):
    return float(np.abs(y - predicted).max())


def test_a_function_is_the_fitness_and_must_be_given_again(cli, tmp_path):
    run = search(tmp_path / "run", metric=worst_error)
    assert run.result["best"]["metric"] == "worst_error()" and run.record.metric_function == "worst_error"
    assert run.history()["fitness"].min() > search(tmp_path / "usual").history()["fitness"].min() * 1.5
    assert "worst_error()" in cli("inspect", run.folder).out
    for command in (("resume", "--evaluations", 12), ("replay", "--out", tmp_path / "again"), ("validate",)):
        assert "metric=worst_error" in cli(command[0], run.folder, *command[1:]).err
    assert not (tmp_path / "again").exists()
    longer = evoann.resume(run.folder, n_evaluations=12, metric=worst_error, n_jobs=1)
    whole = search(tmp_path / "whole", metric=worst_error, n_evaluations=12)
    pd.testing.assert_series_equal(longer.history()["fitness"], whole.history()["fitness"])
    assert evoann.validate(longer, 1, metric=worst_error, n_evaluations=2, n_jobs=1)["metric"] == "rmse"


def test_a_callback_sees_each_generation(tmp_path):
    seen = []
    run = search(tmp_path / "run", callback=seen.append)
    assert [(each.number, each.evaluations) for each in seen] == [(1, 4), (2, 8), (3, 10)]
    assert seen[-1].best_fitness == run.result["best"]["fitness"] <= seen[-1].median_fitness
    assert Genomes(run).top()["id"][0] == run.result["best"]["id"] == seen[-1].population[0].id


def test_a_stopped_run_equals_one_with_so_many_evaluations(tmp_path):
    stopped = search(tmp_path / "stopped", test=None, n_jobs=2, callback=lambda generation: generation.number == 1)
    short = search(tmp_path / "short", test=None, n_evaluations=4)
    assert stopped.result | {"run": "", "best": ""} == short.result | {"run": "", "best": ""}
    assert stopped.record.budget.evaluations == 4


def test_a_terminal_shows_the_search(tmp_path):
    live, bar = LiveSearch(), Bar("starting", 1)

    def show(name, done, search):
        bar.above = live.text(search) if search else bar.above

    best = search(tmp_path / "run", progress=show).result["best"]
    console = Console(file=io.StringIO(), width=100)
    console.print(bar.get_renderable())
    lines = console.file.getvalue().splitlines()
    assert [line.split()[:2] for line in lines[2:5]] == [["1", "4"], ["2", "8"], ["3", "10"]]
    assert lines[6].split()[:2] == [str(best["id"]), f"{best['fitness']:#.4g}"]
    assert lines[10].startswith(f"The latest best, {best['id']}: ")


def test_single_trains_one_network(cli, tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "g.toml").write_text('kind = "dense"\nhidden = [3]\nepochs = 5\n', encoding="utf-8")
    command = ("train", tmp_path / "t.csv", "--target", "y", "--genome", tmp_path / "g.toml", "--json", "--jobs", 1)
    found = cli(*command, "--single", "--out", tmp_path / "one").json
    assert (found["networks"], found["weights"]) == (1, 16)
