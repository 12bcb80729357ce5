import html
import json
import re
import shlex
import shutil
import time
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann import inspection
from evoann.report import methods, write_report
from evoann.report.command import command as command_of

pytestmark = pytest.mark.usefixtures("few_folds")
NAMES = ["酒精", "δ13C", "$x_1$", "<b>"]
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


def write_table(path, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.lognormal(size=(60, 4)).round(3), columns=NAMES)
    table["cask"] = rng.choice(["oak", "</script>"], 60)
    table["a"], table["b"] = (np.log(table[NAMES[::3]]) * [1, 100] + rng.normal(size=(60, 2)) / 5).round(2).T.to_numpy()
    table["kind"] = pd.qcut(table["a"], 3, labels=["<i>", "低", "$y$"])
    table["batch"], table["sample"] = (
        [f"b{seed}-{i // 2}" for i in range(60)],
        [f"<s{60 * seed + i}>" for i in range(60)],
    )
    table = table.astype({"δ13C": object})
    table.loc[::9, "δ13C"], table.loc[::11, "$x_1$"] = "<LOD", np.nan
    table.to_csv(path, index=False, encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="module")
def classes(folder):
    options = {"target": "kind", "drop": ["a", "b"], "group": "batch", "id": "sample", "metric": "auc", "seed": 3}
    return evoann.run_search(write_table(folder / "my 表.csv"), out=folder / "c", n_evaluations=10, n_jobs=1, **options)


@pytest.fixture(scope="module")
def targets(folder):
    data, test = write_table(folder / "train.csv"), write_table(folder / "test.csv", 1)
    options = {"target": ["a", "b"], "drop": ["kind", "batch"], "id": "sample", "objective": "size", "test": test}
    run = evoann.run_search(data, out=folder / "t", n_evaluations=16, n_jobs=1, **options)
    data.unlink()
    test.unlink()
    return run


@pytest.fixture
def copied(classes, tmp_path):
    return evoann.open_run(shutil.copytree(classes.folder, tmp_path / "run"))


def text(run):
    page = (run.folder / "report.html").read_text(encoding="utf-8")
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page)).split())


def drawn(run):
    return {path.stem for path in (run.folder / "figures").glob("*.svg")}


def test_a_search_ends_with_its_report_and_figures(classes):
    assert drawn(classes) == set(inspection.figures(classes)) >= {"confusion", "roc", "network", "markers", "pca"}
    assert ("family" in drawn(classes)) == bool(classes.summary.best.evaluation.parents)
    shown = "".join(ElementTree.parse(classes.folder / "figures" / "sensitivity.svg").getroot().itertext())
    assert all(name in shown for name in classes.result["inputs"])
    assert f"{classes.result['test']['auc']:.3f} held-out AUC" in text(classes)
    assert "draws the rest" not in text(classes) and "imulated" not in text(classes)


def test_the_report_needs_no_data_file(cli, targets):
    before = text(targets)
    (targets.folder / "report.html").unlink()
    assert len(cli("report", targets.folder, "--json").json["figures"]) == len(inspection.figures(targets))
    assert text(targets) == before
    assert drawn(targets) >= {"predicted-1", "residuals-2"}
    assert all(words in before for words in ("RMSEP", "RPD", "What more weights buy", "separate test set of 60"))


def test_regression_errors_match_the_saved_predictions(targets):
    saved, findings = pd.read_csv(targets.folder / "heldout.csv"), inspection.Findings(targets)
    error, row = saved["prediction_b"] - saved["measured_b"], findings.errors().iloc[1]
    assert row["rmsep"] == pytest.approx(targets.result["by_target"]["b"]["rmse"])
    assert (row["bias"], row["rpd"]) == pytest.approx((error.mean(), saved["measured_b"].std() / row["rmsep"]))
    worst = findings.worst(1).iloc[0]
    assert saved.set_index("id").loc[worst["id"], f"prediction_{worst['target']}"] == pytest.approx(worst["prediction"])


def test_the_methods_name_inner_folds_that_cover_every_row(classes, monkeypatch):
    monkeypatch.setattr(type(inspection.Findings(classes).run), "inner_folds", lambda *_: np.arange(2))
    assert "AUC in 2-fold cross-validation." in methods.paragraph(inspection.Findings(classes))


def test_the_methods_say_what_was_done(classes):
    said = methods.paragraph(inspection.Findings(classes))
    facts = (
        "3 classes",
        "(30 groups)",
        "grouped by ",
        *classes.result["inputs"],
        "AUC in 2 validation splits",
        "10 candidates",
        "seed 3",
        "nested",
        "non-detects",
        "one-hot",
    )
    assert [fact for fact in facts if fact not in said] == []
    assert not any(words in said for words in ("test set", "ranked", "permutation", "earlier run"))


def test_the_command_reproduces_the_run(cli, classes, tmp_path):
    words = [word.strip("\"'") for word in shlex.split(command_of(classes), posix=False)]
    again = cli(*words[1:], "--jobs", 1, "--out", tmp_path / "again", "--json").json
    assert words[1] == "search" and again["test"] == classes.result["test"]


@pytest.mark.parametrize("change", [{"planned_seconds": 3}, {"round": 1}])
def test_timed_and_extended_runs_are_replayed(copied, change):
    copied.update(budget=copied.record.budget.model_copy(update=change))
    assert command_of(copied).startswith("evoann replay ")


def test_past_its_deadline_it_has_tables_and_no_old_figures(copied):
    write_report(copied, deadline=time.monotonic())
    assert all(words in text(copied) for words in ("held-out AUC", "酒精", "Worst-predicted", "draws the rest"))
    assert not drawn(copied)


@pytest.mark.parametrize("round", [0, 1])
def test_a_permutation_test_shows_until_the_run_is_extended(copied, round):
    found = {"metric": "auc", "observed": 0.9, "permuted": [0.4, 0.5, 0.6], "permutations": 3, "p": 0.25}
    (copied.folder / "validation.json").write_text(json.dumps(found | {"evaluations": 9, "round": 0}), encoding="utf-8")
    copied.update(budget=copied.record.budget.model_copy(update={"round": round}))
    write_report(copied, deadline=0)
    assert text(copied).count("p = 0.25") == (0 if round else 2)


def test_simulated_data_is_called_so_everywhere(tmp_path):
    run = evoann.run_search("soy-sauce", out=tmp_path / "run", n_evaluations=1, n_jobs=1)
    assert "78 simulated samples" in text(run) and "among preset candidates" in text(run)
    assert drawn(run) == set(inspection.figures(run))
    assert all("Simulated data" in path.read_text(encoding="utf-8") for path in run.folder.glob("figures/*"))


def test_one_writer_at_a_time(cli, classes):
    with classes.writing():
        assert "Another evoann process" in cli("report", classes.folder).err


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")
def test_in_a_browser(classes):
    from playwright.sync_api import sync_playwright

    address, requests, complaints = (classes.folder / "report.html").as_uri(), [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split())
        page = browser.new_page(viewport={"width": 1280, "height": 720}, locale="de-DE")
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.goto(address)
        answers = page.locator("#answers")
        assert answers.bounding_box()["y"] + answers.bounding_box()["height"] < 720
        assert all(name in page.locator("#chosen").inner_text() for name in [*NAMES, "cask"])
        assert "<s" in page.locator("#worst").inner_text()
        assert page.locator("#command").inner_text() == command_of(classes)
        assert not page.locator("#genomes").is_visible()
        page.locator("#evolution-part summary").click()
        for descending in (False, True):
            page.locator("#genomes").get_by_role("button", name="Weights", exact=True).click()
            weights = [int(n.replace(",", "")) for n in page.locator("#genomes td:nth-child(4)").all_inner_texts()]
            assert len(set(weights)) > 2 and weights == sorted(weights, reverse=descending)
        page.set_viewport_size({"width": 360, "height": 720})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert (requests, complaints) == ([address], [])


def test_spectra_get_no_response_curves_but_a_free_input_does(tmp_path):
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=(60, 3))
    table = pd.DataFrame(amounts @ rng.normal(size=(3, 8)) + rng.normal(0, 0.001, (60, 8))).add_prefix("nm")
    table.assign(heat=rng.normal(size=60), fat=amounts[:, 0]).to_csv(path := tmp_path / "simulated.csv", index=False)
    options = {"target": "fat", "n_evaluations": 1, "n_jobs": 1}
    spectra = evoann.run_search(path, drop="heat", out=tmp_path / "spectra", **options)
    assert "responses" not in drawn(spectra) and "no response curves" in text(spectra)
    assert "draws the rest" not in text(spectra)
    mixed = evoann.run_search(path, out=tmp_path / "mixed", **options)
    assert set(inspection.Findings(mixed).response_curves()["input"]) == {"heat"}


def test_the_markers_have_each_classes_median_and_the_fold_change(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"kind": ["a", "b"] * 20, "Zn": rng.lognormal(size=40) * np.tile([1, 8], 20)})
    table["Pb"] = np.where(table["kind"] == "a", "<0.1", rng.uniform(1, 2, 40).round(2).astype(str))
    run = evoann.run_search(table, target="kind", out=tmp_path / "run", n_evaluations=2, n_jobs=1)
    markers, medians = inspection.Findings(run).markers().set_index("input"), table.groupby("kind")["Zn"].median()
    assert markers.loc["Zn", ["median a", "median b"]].tolist() == pytest.approx(medians.tolist())
    assert markers.loc["Zn", "fold_change"] == pytest.approx(medians["b"] / medians["a"])
    assert markers.loc["Pb", "median a"] == -np.inf and np.isnan(markers.loc["Pb", "fold_change"])
    assert all(words in text(run) for words in ("Median, a", "Fold change", "n.d."))


def test_a_sample_that_makes_much_of_the_error_is_named(cli, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(50, 2)), columns=["x", "z"]).assign(id=[f"oil {i}x" for i in range(50)])
    table["y"] = table["x"] + 0.05 * rng.normal(size=50) + 1.5 * (table.index == 7)
    table.to_csv(tmp_path / "t.csv", index=False)
    said = cli("search", tmp_path / "t.csv", "--target", "y", "--evaluations", 2, "--out", tmp_path / "run").out
    assert "One sample, oil 7x, makes" in said
    assert "oil 7x" in (tmp_path / "run" / "figures" / "predicted.svg").read_text("utf-8")


def test_several_targets_share_no_error(targets):
    assert list(targets.result["test"]) == ["r2"] and "rmse" in targets.result["by_target"]["a"]
