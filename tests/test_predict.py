import io
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann import EvoANNError

pytestmark = pytest.mark.usefixtures("few_folds")


def samples(seed, rows):
    """Simulated."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"Sample ID": [f"{seed}-{i:03}" for i in range(rows)], "δ13C": rng.normal(-26, 1, rows)})
    table = table.assign(Mn=rng.lognormal(2, 0.4, rows), soil=rng.choice(["clay", "sand"], rows))
    signal = table["δ13C"] + 26 + (table["soil"] == "clay")
    origin = np.where(signal + rng.normal(size=rows) > 0.5, "01", "酱油")
    return table.assign(origin=origin, fat=signal + rng.normal(size=rows), water=100 * signal + rng.normal(size=rows))


def search(folder, table, **options):
    table.to_csv(folder / "train.csv", index=False)
    return evoann.run_search(folder / "train.csv", n_evaluations=3, n_jobs=1, out=folder / "run", **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return search(
        tmp_path_factory.mktemp("classes"),
        samples(0, 150),
        target="origin",
        task="classification",
        drop=["fat", "water"],
    )


@pytest.fixture(scope="module")
def grouped(tmp_path_factory):
    table = samples(0, 120).assign(farm=np.arange(120) % 7)
    return search(tmp_path_factory.mktemp("values"), table, target=["fat", "water"], drop=["origin"], group="farm")


@pytest.fixture
def new(tmp_path):
    samples(1, 20).drop(columns="origin").iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    return tmp_path / "new.csv"


def printed(outcome):
    assert outcome.code == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out), dtype={"prediction": str})


def test_the_command_prints_one_row_for_each_sample(cli, run, new):
    table, model, expected = printed(cli("predict", run.folder, new)), run.model(), samples(1, 20)
    columns = "Sample ID,prediction,probability_01,probability_酱油,prediction_set,outside_domain,outside_input"
    assert ",".join(table) == columns
    assert table["Sample ID"].tolist() == expected["Sample ID"].tolist()
    assert table["prediction"].tolist() == model.predict(expected).tolist()
    np.testing.assert_allclose(table.iloc[:, 2:4], model.predict_proba(expected).round(4))


def test_a_frame_gives_what_its_file_gives_and_keeps_its_index(run, new):
    frame = samples(1, 20).drop(columns="origin").set_axis(list("abcdeabcdeabcdeabcde"))
    pd.testing.assert_frame_equal(evoann.predict(run, frame), evoann.predict(run.folder, new).set_axis(frame.index))
    assert list(evoann.predict(run, frame[:0])) == list(evoann.predict(run, frame))


def test_samples_without_ids_carry_their_row(run, tmp_path):
    (file := tmp_path / "one.csv").write_text("soil;mn;δ13C\nClay;<0,5;\n", encoding="utf-8")
    result, same = evoann.predict(run, file), pd.DataFrame({"soil": ["clay"], "Mn": -np.inf, "δ13C": np.nan})
    assert result["row"].tolist() == [2]
    assert result["probability_01"].tolist() == run.model().predict_proba(same)[:, 0].tolist()


def test_sets_cover_new_rows_and_grow_with_the_confidence(run):
    table, sizes = samples(2, 2000), []
    for confidence in (0.9, 0.98):
        sets = evoann.predict(run, table, confidence=confidence)["prediction_set"].str.split(" | ", regex=False)
        covered = [label in labels for label, labels in zip(table["origin"], sets, strict=True)]
        assert np.mean(covered) == pytest.approx(confidence, abs=0.06)
        sizes.append(sets.str.len().mean())
    assert 1 < sizes[0] < sizes[1] < 2


def test_several_targets_have_an_interval_each(grouped):
    table = samples(2, 1000)
    result = evoann.predict(grouped, table, confidence=0.75)
    for name in ("fat", "water"):
        assert 0.7 < table[name].between(result[f"lower_{name}"], result[f"upper_{name}"]).mean() < 0.95
    np.testing.assert_allclose(result[["prediction_fat", "prediction_water"]], grouped.model().predict(table))


def test_too_few_groups_name_the_highest_confidence(cli, grouped, new):
    by_default, asked = cli("predict", grouped.folder, new), cli("predict", grouped.folder, new, "--confidence", 0.95)
    assert "lower_fat" not in printed(by_default) and asked.code == 1
    assert all(
        "7 held-out groups, the highest confidence available is 0.87" in each.err for each in (by_default, asked)
    )
    assert "lower_fat" in printed(cli("predict", grouped.folder, new, "--confidence", 0.87))


def test_samples_outside_the_domain_are_named(run):
    table = pd.DataFrame({"δ13C": -26, "Mn": [7, 0.007, 7, 7], "soil": ["clay", "clay", "peat", None]})
    result = evoann.predict(run, table)
    assert result["outside_domain"].tolist() == [False, True, True, False]
    assert result["outside_input"].fillna("").tolist() == ["", "Mn", "soil", ""]
    assert "2 of 4 samples" in result.attrs["notes"][-1]


def test_only_the_selected_inputs_are_needed_and_checked(tmp_path):
    run = search(tmp_path, samples(0, 60), target="water", drop=["fat", "origin"], max_features=1)
    table = samples(1, 20).assign(Mn=1e9)
    result = evoann.predict(run, table[run.model().inputs])
    assert list(result) == ["prediction", "lower", "upper", "outside_domain", "outside_input"]
    pd.testing.assert_frame_equal(result, evoann.predict(run, table).iloc[:, 1:-1])


def test_a_single_genome_predicts_without_sets(cli, run, new):
    table = printed(outcome := cli("predict", run.folder, new, "--genome", "best"))
    assert "prediction_set" not in table and "single genome" in outcome.err
    np.testing.assert_allclose(table.iloc[:, 2:4], run.model("best").predict_proba(samples(1, 20)).round(4))


def test_an_interrupted_run_predicts_without_sets(cli, run, new, tmp_path):
    stopped = evoann.open_run(shutil.copytree(run.folder, tmp_path / "stopped"))
    stopped.update(status="unfinished")
    table = printed(outcome := cli("predict", stopped.folder, new))
    assert "prediction_set" not in table and "outside_domain" in table and "evoann resume" in outcome.err


def test_json(cli, run, new):
    facts = cli("predict", run.folder, new, "--json").json
    assert (facts["rows"], facts["confidence"]) == (20, 0.9)
    assert [row["prediction"] for row in facts["predictions"]] == evoann.predict(run, new)["prediction"].tolist()
    assert all((row["outside_input"] is not None) is row["outside_domain"] for row in facts["predictions"])


def test_a_workbook_keeps_text_as_text(cli, run, tmp_path):
    samples(1, 2).drop(columns="origin").assign(code=["=1+A1", "007"]).to_csv(tmp_path / "new.csv", index=False)
    assert cli("predict", run.folder, tmp_path / "new.csv", "--id", "code", "--out", tmp_path / "p.xlsx").out == ""
    assert pd.read_excel(tmp_path / "p.xlsx", engine="calamine")["code"].tolist() == ["=1+A1", "007"]


def test_out_loses_no_file(cli, run, new, tmp_path):
    (taken := tmp_path / "taken.csv").write_text("mine", encoding="utf-8")
    assert "--overwrite" in cli("predict", run.folder, new, "--out", taken).err
    assert taken.read_text(encoding="utf-8") == "mine"
    assert cli("predict", run.folder, new, "--out", taken, "--overwrite").code == 0
    assert len(pd.read_csv(taken)) == 20
    for kept in (new, run.folder.parent / "train.csv", run.folder / "heldout.csv"):
        before = kept.read_bytes()
        assert cli("predict", run.folder, new, "--out", kept, "--overwrite").code == 1
        assert kept.read_bytes() == before


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (samples(1, 3).drop(columns="Mn"), {}, "'Mn'"),
        (samples(1, 3).assign(Mn="some"), {}, "'Mn' is numeric"),
        (samples(1, 3).rename(columns={"fat": "Mn"}), {}, "'Mn' is repeated"),
        (samples(1, 3), {"id": "code"}, "no column 'code'"),
        (samples(1, 3), {"confidence": 90}, "such as 0.9"),
        (samples(1, 3), {"confidence": float("nan")}, "such as 0.9"),
        (np.zeros((3, 3)), {}, "DataFrame"),
    ],
)
def test_bad_input_is_named(run, table, options, message):
    with pytest.raises(EvoANNError, match=message):
        evoann.predict(run, table, **options)


def test_many_rows_take_bounded_memory_and_agree_with_one_row(run):
    model = run.model()
    values = np.tile(run.sample().values, (1000, 1))
    tracemalloc.start()
    together, peak = model.evaluate(values), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - together.nbytes < 20e6
    np.testing.assert_allclose(
        together[-150:], [model.evaluate(row[None])[0] for row in run.sample().values], atol=1e-12
    )


def test_the_command_imports_nothing_slow(run, new):
    command = [sys.executable, "-X", "importtime", "-m", "evoann", "predict", str(run.folder), str(new)]
    log = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "numpy" in imported and not imported & {"sklearn", "scipy", "numba", "matplotlib", "deap", "optuna"}


@pytest.mark.parametrize("label", ["Test SLO", ""])
def test_only_picks_the_unknowns_out_of_a_file(cli, run, tmp_path, label):
    table = samples(1, 20)
    table.loc[[3, 11], "origin"] = label
    table.to_csv(path := tmp_path / "all.csv", index=False)
    picked = printed(cli("predict", run.folder, path, "--only", f"origin={label}"))
    everyone = printed(cli("predict", run.folder, path))
    pd.testing.assert_frame_equal(picked.iloc[:, :4], everyone.iloc[[3, 11], :4].reset_index(drop=True))
    assert "No row has 'QC' in 'origin' (--only)" in cli("predict", run.folder, path, "--only", "origin=QC").err
