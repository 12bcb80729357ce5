from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import differential_evolution, linprog
from test_designs import bowl, box_behnken, measured, peak

import evoann
from evoann import EvoANNError
from evoann.data.hull import FIRM, Hull

EXACT = {"start": [{"coding": "quadratic", "radial": "linear", "scale_spread": 0.1}], "folds": 2}


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    def start(frame, target, **options):
        frame.to_csv(file := tmp_path_factory.mktemp("optimize") / "runs.csv", index=False)
        usual = {"n_evaluations": 1, "search_space": EXACT, "n_jobs": 1}
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("evoann.experiment.launch.write_report", lambda *_, **__: None)
            patch.setattr("evoann.experiment.launch.MAX_SMALL_OUTPUTS", 0)
            return evoann.run_search(file, target=target, out=file.parent / "run", **usual | options)

    return start


@pytest.fixture(scope="module")
def design(search):
    """The yield is highest at coded (0.62, 0.49, 0). The cost rises with the first two factors."""
    x = box_behnken(3)
    frame = pd.DataFrame(x * [10, 2.5, 20] + [60, 5, 50], columns=["heat", "pH", "ethanol"])
    frame = frame.assign(Yield=measured(bowl, x), cost=measured(lambda x: 20 + 4 * x[:, 0] + 3 * x[:, 1], x, 1))
    return search(frame.round(3), ["Yield", "cost"], search_space=None)


def test_the_optimum_is_the_models_and_comes_with_what_it_takes_to_judge_it(design, cli):
    found, model = (
        cli("optimize", design.folder, "--maximize", "yield", "--whole", "ethanol", "--json").json,
        design.model(),
    )
    bounds = [(50, 70), (2.5, 7.5), (30, 70)]
    rival = differential_evolution(lambda x: -model.evaluate(x[None])[0, 0], bounds, seed=0)
    assert found["predicted"]["Yield"] == pytest.approx(-rival.fun, abs=2e-3)
    assert found["best"] == pytest.approx({"heat": 66.2, "pH": 6.2, "ethanol": 50}, rel=0.03)
    assert model.predict(pd.DataFrame([found["best"]]))[0].tolist() == pytest.approx(list(found["predicted"].values()))
    assert found["intervals"]["Yield"][0] < found["predicted"]["Yield"] < found["intervals"]["Yield"][1]
    assert found["best_measured"]["measured"]["Yield"] == design.sample().y[:, 0].max()
    assert not found["edges"] and not found["outside_domain"] and isinstance(found["best"]["ethanol"], int)
    low, high = found["leeway"]["ethanol"]
    loss = found["predicted"]["Yield"] - model.predict(pd.DataFrame([found["best"] | {"ethanol": low}]))[0, 0]
    assert 30 < low < 50 < high < 70 and loss == pytest.approx(design.result["by_target"]["Yield"]["rmse"], rel=0.3)


def test_limits_hold_and_edges_and_extrapolation_are_named(design):
    found = evoann.optimize(design, maximize="Yield", within={"heat": (None, 58), "cost": ":19"}, fix="ethanol=41.5")
    assert found.best["heat"] <= 58 and found.best["ethanol"] == 41.5 and 18.9 < found.predicted["cost"] <= 19
    cheapest = evoann.optimize(design, minimize="cost", fix={"ethanol": 50})
    assert cheapest.edges == {"heat": "low", "pH": "low"} and not cheapest.outside_domain
    beyond = evoann.optimize(design, maximize="Yield", within="heat=72:90")
    assert beyond.outside_domain and beyond.best["heat"] == 72 and "range of heat" in beyond.notes[0]


def test_an_aim_is_met_or_said_to_be_missed_and_an_input_can_be_a_goal(design):
    assert evoann.optimize(design, aim={"Yield": 37}).predicted["Yield"] == pytest.approx(37, abs=0.01)
    assert any("missed" in note for note in evoann.optimize(design, aim="Yield=60").notes)
    least = evoann.optimize(design, minimize="pH", within={"Yield": (40, None)})
    assert least.predicted["Yield"] == pytest.approx(40, abs=0.05) and 3.5 < least.best["pH"] < 5


def test_two_goals_give_a_front_and_a_pick_between_its_ends(design):
    found = evoann.optimize(design, maximize="Yield", minimize="cost")
    yields, costs = found.front["predicted_Yield"], found.front["predicted_cost"]
    assert len(yields) > 20 and yields.is_monotonic_decreasing and costs.is_monotonic_decreasing
    assert yields.max() == pytest.approx(evoann.optimize(design, maximize="Yield").predicted["Yield"], abs=0.01)
    shortfalls = (
        (yields.max() - found.predicted["Yield"]) / np.ptp(yields),
        (found.predicted["cost"] - costs.min()) / np.ptp(costs),
    )
    assert shortfalls[0] == pytest.approx(shortfalls[1], abs=0.05) and shortfalls[0] < 0.5


def test_next_experiments_are_varied_promising_and_written_as_a_sheet(design, cli, tmp_path):
    arguments = ("optimize", design.folder, "--maximize", "Yield", "--next", 5, "--out", tmp_path / "next.csv")
    shown, sheet = cli(*arguments).out, pd.read_csv(tmp_path / "next.csv")
    assert list(sheet) == ["heat", "pH", "ethanol", "Yield", "cost"] and sheet[["Yield", "cost"]].isna().all(axis=None)
    assert sheet.iloc[0, :3].to_dict() == evoann.optimize(design, maximize="Yield").best and "Next experiments" in shown
    coded = (sheet.iloc[:, :3].to_numpy() - [60, 5, 50]) / [10, 2.5, 20]
    assert np.abs(coded).max() <= 1 and bowl(coded).mean() > bowl(box_behnken(3)).mean() + 2
    assert np.linalg.norm(coded[:, None] - coded, axis=2)[np.triu_indices(5, 1)].min() > 0.4
    assert "exists already" in cli(*arguments).err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "Give a goal"),
        ("--maximize Yeild", "Did you mean 'Yield'"),
        ("--maximize Yield --minimize yield", "two goals"),
        ("--maximize Yield --within heat=70:50", "lower end first"),
        ("--maximize Yield --within heat=60", "LOW:HIGH"),
        ("--maximize Yield --within heat=60.2:60.8 --whole heat", "--continuous"),
        ("--maximize Yield --whole heat --continuous heat", "Give one of them"),
        ("--maximize Yield --within heat=50:55 --fix heat=60", "contradict"),
        ("--maximize Yield --fix cost=3", "cannot be fixed"),
        ("--maximize Yield --fix heat=nan", "plain number"),
        ("--aim Yield", "COL=VALUE"),
        ("--maximize Yield --within cost=:1", "No setting keeps"),
        ("--maximize Yield --next 0", "at least 1"),
    ],
)
def test_a_bad_request_names_its_cause(design, cli, options, cause):
    refused = cli("optimize", design.folder, *options.split())
    assert refused.code == 1 and cause in refused.err


def test_the_report_of_a_design_draws_contours(design):
    page = evoann.report.write_report(design).read_text("utf-8")
    assert 'id="contours-2"' in page and "quadratic response surface" in page and "evoann optimize" in page


def test_a_model_of_noise_gets_a_refusal(search):
    frame = pd.DataFrame(box_behnken(4)).add_prefix("x").assign(y=np.random.default_rng(0).normal(size=29))
    with pytest.raises(EvoANNError, match="no better than chance"):
        evoann.optimize(search(frame, "y"), maximize="y")


def test_a_mixture_keeps_its_sum_beside_a_category_and_a_count(search):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.dirichlet([2, 2, 2], 70).round(2), columns=["fat", "sugar", "flour"])
    frame = frame.assign(
        flour=1 - frame["fat"] - frame["sugar"], eggs=rng.integers(1, 6, 70), oven=rng.choice(["gas", "fan"], 70)
    )
    liking = 9 - 20 * (frame["fat"] - 0.3) ** 2 - 20 * (frame["sugar"] - 0.25) ** 2 - 0.3 * (frame["eggs"] - 3.2) ** 2
    run = search(frame.assign(liking=liking + (frame["oven"] == "fan") + rng.normal(0, 0.05, 70)).round(3), "liking")
    found = evoann.optimize(run, maximize="liking", next=6)
    assert (found.best["eggs"], found.best["oven"], found.leeway["oven"]) == (3, "fan", ["fan"])
    assert [found.best[part] for part in ("fat", "sugar", "flour")] == pytest.approx([0.3, 0.25, 0.45], abs=0.02)
    assert (
        found.next.iloc[:, :3].sum(axis=1).tolist() == pytest.approx([1] * 6) and found.next["eggs"].dtype.kind == "i"
    )
    held = evoann.optimize(run, maximize="liking", fix={"fat": 0.4125, "oven": "GAS"}).best
    assert held["fat"] + held["sugar"] + held["flour"] == pytest.approx(1) and (held["fat"], held["oven"]) == (
        0.4125,
        "gas",
    )
    with pytest.raises(EvoANNError, match="must still add up"):
        evoann.optimize(run, maximize="liking", fix={"fat": 0.7, "sugar": 0.6})
    assert "contours" not in evoann.inspection.figures(run)


def test_the_optimum_stays_among_the_data_and_a_class_can_be_the_goal(search):
    rng = np.random.default_rng(0)
    along, across = rng.uniform(0, 10, 90), rng.normal(0, 0.3, 90)
    frame = pd.DataFrame(
        {"a": along + across, "b": along - across, "kind": np.where(across > 0, "good", "poor")}
    ).round(3)
    run = search(frame, "kind", search_space={"start": [{"epochs": 20}], "folds": 2})
    found = evoann.optimize(run, maximize="good")
    assert found.predicted["good"] > 0.55 and not found.outside_domain and 0.5 < found.best["a"] - found.best["b"] < 4
    assert found.edges
    with pytest.raises(EvoANNError, match="'good'"):
        evoann.optimize(run, maximize="kind")


def is_blend(setting, runs, tolerance=1e-3):
    """By linear programming, which the product does not use."""
    slack = tolerance * np.ptp(runs, axis=0)
    bounds = np.vstack([runs.T, -runs.T]), np.r_[setting + slack, slack - setting]
    return linprog(np.zeros(len(runs)), *bounds, np.ones((1, len(runs))), [1]).success


LATTICE = np.array([*(each for each in product(range(4), repeat=3) if sum(each) == 3), *[(1, 1, 1)] * 3]) / 3


@pytest.mark.parametrize(
    "runs",
    [
        LATTICE.round(2),
        LATTICE[:, :2].round(2),
        (100 * LATTICE * np.random.default_rng(0).normal(1, 0.01, LATTICE.shape)).round(2),
        box_behnken(3),
    ],
    ids=["thirds", "filler", "weighed", "corner"],
)
def test_the_answer_and_the_next_experiments_are_blends_of_the_runs(search, runs):
    """More of everything is better, so the best setting within the ranges alone could not be run."""
    y = measured(lambda x: 20 + (x / np.ptp(x, axis=0)) @ [30, 36, 10][: x.shape[1]], runs)
    found = evoann.optimize(search(pd.DataFrame(runs).add_prefix("x").assign(y=y), "y"), maximize="y", next=4)
    assert not found.outside_domain and found.predicted["y"] == pytest.approx(y.max(), abs=2)
    assert len(found.next) == 4 and all(is_blend(each, runs) for each in found.next.to_numpy()[:, :-1])


def test_a_corner_that_no_blend_reaches_is_flagged(design):
    found = evoann.optimize(design, maximize="Yield", fix={"heat": 70, "pH": 7.5}, within="ethanol=65:")
    assert found.outside_domain and found.best["ethanol"] >= 65 and "no blend" in found.notes[0]


def test_a_block_is_fitted_and_is_no_setting(search, cli, tmp_path):
    x, block = box_behnken(3), np.arange(17) % 2 + 1
    frame = pd.DataFrame(x).add_prefix("x").assign(Block=block, y=measured(bowl, x) + 5 * block)
    run = search(frame, "y")
    found = cli("optimize", run.folder, "--maximize", "y", "--out", tmp_path / "next.csv", "--json").json
    assert run.summary.test["r2"] > 0.9 and list(found["best"]) == list(found["leeway"]) == ["x0", "x1", "x2"]
    assert pd.read_csv(tmp_path / "next.csv").isna().iloc[0].tolist() == [False] * 3 + [True] * 2


def test_a_designs_factors_are_continuous_unless_they_have_two_levels(search):
    frame = pd.DataFrame([*product((4, 5, 6), (1, 2, 3), (20, 60))], columns=["pH", "dose", "stirring"])
    y = measured(lambda x: 50 - 9 * (x.pH - 5.5) ** 2 - 4 * (x.dose - 2) ** 2 + x.stirring / 10, frame)
    found = evoann.optimize(search(frame.assign(y=y), "y"), maximize="y", next=6)
    assert found.best["pH"] == pytest.approx(5.5, abs=0.1) and set(found.next["stirring"]) <= {20, 60}


def test_the_interval_at_a_sharp_peak_holds_the_truth(search):
    y = measured(peak, x := box_behnken(3))
    found = evoann.optimize(search(pd.DataFrame(x).add_prefix("x").assign(y=y), "y"), maximize="y")
    (low, high), truth = found.intervals["y"], peak(np.array([list(found.best.values())]))[0]
    assert low < found.predicted["y"] + 3 < truth < high


@given(st.integers(0, 10**6), st.integers(2, 6))
def test_the_nearest_blend_keeps_sums_limits_and_what_is_held(seed, parts):
    rng = np.random.default_rng(seed)
    runs = 100 * rng.dirichlet(np.ones(parts), 12)
    centre = runs.mean(axis=0)
    hull = Hull(runs, centre - rng.uniform(1, 15, parts), centre + rng.uniform(1, 15, parts))
    settings = rng.uniform(-20, 120, (5, parts))
    settings[:, 0] = centre[0]
    blends = hull.nearest(settings, np.where(np.arange(parts) == 0, FIRM, 1))
    assert ((hull.low - 1e-3 <= blends) & (blends <= hull.high + 1e-3)).all() and hull.holds(blends).all()
    np.testing.assert_allclose(blends[:, 0], centre[0], atol=1e-3)
    np.testing.assert_allclose(blends.sum(axis=1), 100)
