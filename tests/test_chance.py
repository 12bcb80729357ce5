"""When nothing was found, every output says so. All tables are simulated."""

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann.inspection.samples import principal_components
from evoann.report import methods
from evoann.scoring.chance import better_than_chance
from evoann.scoring.intervals import score_interval

pytestmark = pytest.mark.usefixtures("no_reports", "few_folds")


def noise(rows=40, inputs=100):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(rows, inputs)).round(3)).add_prefix("peak").add_suffix("x")
    return table.assign(y=rng.permutation(["fig", "plum"] * (rows // 2)))


def test_on_noise_the_verdict_comes_first_and_no_markers_are_offered(cli, tmp_path):
    noise().to_csv(table := tmp_path / "t.csv", index=False)
    out = cli("search", table, "--target", "y", "--max-features", 5, "--evaluations", 4, "--out", tmp_path / "run").out
    run = evoann.open_run(tmp_path / "run")
    page = evoann.report.write_report(run).read_text("utf-8")
    assert out.startswith("No better than chance") and run.result["better_than_chance"] is False
    assert page.index("No better than chance") < page.index("How good") and 'id="pca"' in page
    assert [name for name in run.model().inputs if name in out + page.replace("peak0x to peak99x", "")] == []
    assert "no better than chance" in cli("predict", run.folder, table).err
    values, y = run.sample()[:2]
    scores = principal_components(run.model(), values, None).scores
    assert np.abs(np.corrcoef(scores.T, y)[-1, :2]).max() < 0.4


def test_a_signal_is_set_beside_the_linear_model_and_validate_states_its_own_work(tmp_path):
    table = noise(150, 3)
    table["y"] = table.peak0x * table.peak1x + np.random.default_rng(0).normal(0, 0.1, 150)
    run = evoann.run_search(table, target="y", n_evaluations=6, n_jobs=1, out=tmp_path / "run")
    findings = evoann.inspection.Findings(run)
    assert run.result["better_than_chance"] and findings.verdict() == "Better than chance, and than the linear model."
    evoann.validate(run, 1, n_evaluations=1, n_jobs=1)
    assert "ran a search of 1 candidate in place of 6" in methods.paragraph(findings)


@pytest.mark.parametrize("kind", ["classes", "normal", "skewed"])
def test_unrelated_predictions_seldom_pass_and_good_ones_nearly_always_do(kind):
    rng, units, verdicts = np.random.default_rng(0), np.arange(30), []
    for _ in range(60):
        truth, error, unrelated = rng.normal(size=(3, 30, 1))
        if kind == "classes":
            y, finish = (truth[:, 0] > 0.5).astype(int), lambda score: 1 / (1 + np.exp(score * [3, -3]))
        else:
            finish = np.exp if kind == "skewed" else np.positive
            y = finish(truth)
        verdicts.append([better_than_chance(y, finish(each), units) for each in (0.2 * unrelated, truth + 0.2 * error)])
    by_chance, found = np.mean(verdicts, axis=0)
    assert by_chance <= 0.05 and found >= 0.9


def test_one_far_sample_does_not_hide_what_the_model_knows_of_the_others():
    y = np.random.default_rng(0).uniform(0, 5, (24, 1))
    assert better_than_chance(np.vstack([y[1:], [[35]]]), np.vstack([y[1:] + 0.2, [[2]]]), np.arange(24))


def test_four_groups_are_too_few_to_tell():
    y = np.arange(40.0)[:, None]
    assert better_than_chance(y, y + 1, np.arange(40) // 10) is None
    assert better_than_chance(y, y[::-1], np.arange(40) // 10) is False


def test_one_error_leaves_a_high_share_well_known():
    y = np.arange(54) % 2
    called = np.r_[1 - y[:1], y[1:]]
    assert 0.87 < score_interval("accuracy", y, [np.eye(2)[called]], np.arange(54))[0] < 0.902


@pytest.mark.parametrize("inputs", [4, 60])
def test_a_middle_class_has_its_marker_as_its_first_reason(inputs):
    table = noise(240, inputs).drop(columns="y")
    roast = np.arange(240) % 3
    table["peak1x"] = 3 * roast + table["peak1x"] / 2
    model = evoann.EvoANNClassifier(n_evaluations=8, n_jobs=1, random_state=0).fit(table, roast)
    reasons = evoann.predict(model, table[roast == 1], confidence=None, explain=True).query("prediction == 1")
    assert (reasons["reason_1"] == "peak1x").mean() > 0.95
