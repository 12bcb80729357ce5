import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import minmax_scale

from evoann import EvoANNError, grade


@pytest.fixture
def grapes():
    """Simulated: three clear levels of ripeness, whose tasters like the middle one best."""
    level = np.arange(18) % 3
    values = level[:, None] * [1, 100, 0.01] * (1 + np.random.default_rng(0).normal(0, 0.03, (18, 3)))
    table = pd.DataFrame(values + np.arange(18)[:, None] * 1e-5, columns=["sugar", "酒精", "tannin"])
    return table.assign(taste=np.array([70.5, 90.5, 50.5])[level], sample_id=np.arange(18) + 101)


@pytest.fixture
def file(grapes, tmp_path):
    grapes.to_csv(tmp_path / "grapes.csv", index=False, encoding="utf-8")
    return tmp_path / "grapes.csv"


@pytest.mark.parametrize("method", ["kmeans", "linkage"])
def test_grades_follow_the_score_and_never_the_cluster_number(grapes, method):
    options = {"method": method, "columns": "sugar:tannin"}
    assert grade(grapes, 3, **options).samples["grade"].tolist() == [3, 2, 1] * 6
    assert grade(grapes, 3, score="taste", **options).samples["grade"].tolist() == [2, 1, 3] * 6


def test_neither_id_nor_score_is_an_indicator(grapes):
    grading = grade(grapes, 3, score="Taste")
    assert grading.loadings.index.tolist() == ["sugar", "酒精", "tannin"]
    assert grading.samples["id"].tolist() == grapes["sample_id"].tolist()


@given(st.integers(0, 99), st.integers(2, 5), st.sampled_from(["kmeans", "linkage"]))
def test_grades_ignore_row_order_and_units(seed, grades, method):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(15, 4)))
    first = grade(table, grades, method=method)
    second = grade(table.sample(frac=1, random_state=seed) * [1, 1000, 0.1, 5] + 7, grades, method=method)
    assert second.samples.sort_values("id")["grade"].tolist() == first.samples["grade"].tolist()
    assert len(first.summary) == grades
    assert first.summary["mean_score"].is_monotonic_decreasing


def test_components_and_tree_match_their_definitions():
    X = np.random.default_rng(1).normal(size=(30, 5))
    grading, scaled = grade(X, 4, method="linkage"), minmax_scale(X)
    variances, vectors = np.linalg.eigh(np.cov(scaled.T))
    assert np.abs(grading.loadings.to_numpy()) == pytest.approx(np.abs(vectors[:, :-3:-1]))
    assert (grading.loadings.sum() > 0).all()
    composite = (scaled - scaled.mean(axis=0)) @ grading.loadings.to_numpy() @ variances[:-3:-1] / variances[-2:].sum()
    assert grading.samples["score"].to_numpy() == pytest.approx(composite)
    assert adjusted_rand_score(grading.samples["grade"], fcluster(linkage(scaled, "average"), 4, "maxclust")) == 1


def test_tied_distances_still_give_every_grade():
    assert len(grade(np.arange(8), 3).summary) == 3


def test_replicates_are_averaged_and_blank_samples_left_out():
    table = pd.DataFrame({"wine": list("aabbccd"), "total": [50, 60, 80, np.nan, 78, 80, np.nan], "taster": range(7)})
    grading = grade(table, 2, method="linkage", id="wine", score="total")
    assert grading.samples[["id", "grade", "score"]].to_numpy().tolist() == [["a", 2, 55], ["b", 1, 80], ["c", 1, 79]]
    assert "Not graded, having no values: 'd'." in grading.notes


def test_non_detects_are_low_and_gaps_are_typical():
    table = pd.DataFrame({"a": [-np.inf, 2, 3, 20, 21, np.nan, 22, 23], "b": [1, 1, 1, 9, 9, 9, 9, 9], "c": np.nan})
    assert grade(table, 2).samples["grade"].tolist() == [2, 2, 2, 1, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"a": [1, 2, 3]}, {"grades": 1}, "at least 2"),
        ({"a": [1, 1, 2]}, {"grades": 3}, "there are 2"),
        ({"a": [np.nan] * 3}, {}, "there are 0"),
        ({"a": [1, 2, np.inf]}, {}, "holds infinity"),
        ({"a": list("xyz")}, {}, "column of numbers"),
        ({"a": [1, 2, 3], "b": [1, 2, "lost"]}, {"score": "b"}, "text such as 'lost'"),
        ({"a": [1, 2, 3]}, {"method": "linkge"}, "Did you mean 'linkage'"),
        ({"total": [1, 2, 3]}, {"score": "totl"}, "Did you mean 'total'"),
        ({"a": range(10_001)}, {"method": "linkage"}, "at most 10,000"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(EvoANNError, match=message):
        grade(table, **{"grades": 2} | options)


def test_command_reports_in_json_and_text(cli, file):
    result = cli("grade", file, "--grades", 3, "--score", "taste", "--columns", "sugar:酒精", "--json").json
    assert [sample["grade"] for sample in result["samples"]] == [2, 1, 3] * 6
    assert list(result["loadings"]) == ["sugar", "酒精"]
    text = cli("grade", file, "--grades", 3, "--score", "taste", "--method", "linkage").out
    assert "18 samples graded by average linkage on 'taste'" in text
    assert "(--score). Did you mean 'taste'" in cli("grade", file, "--grades", 3, "--score", "tast").err


@pytest.mark.parametrize("kind", [list, np.array, pd.Index])
def test_a_list_holds_names_and_a_repeated_option_holds_ranges(kind, cli, tmp_path):
    acids = ["C16:0", "C18:0", "C18:1", "C18:2"]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4)), columns=acids)
    table.to_csv(path := tmp_path / "oils.csv", index=False)
    assert list(grade(path, 2, columns=kind(["C16:0", "C18:2"])).loadings.index) == ["C16:0", "C18:2"]
    result = cli("grade", path, "--grades", 2, "--columns", "1:1", "--columns", "3:", "--json").json
    assert list(result["loadings"]) == ["C16:0", "C18:1", "C18:2"]


def test_command_writes_its_files_and_overwrites_none(cli, file, tmp_path):
    arguments = ["grade", file, "--grades", 3, "--score", "taste", "--method", "linkage", "--out", tmp_path]
    assert cli(*arguments).code == 0
    assert pd.read_csv(tmp_path / "grades.csv")["grade"].tolist() == [2, 1, 3] * 6
    assert (tmp_path / "dendrogram.png").stat().st_size > 1000
    again = cli(*arguments)
    assert again.code == 1
    assert "exists already" in again.err


def test_simulated_data_is_called_so(cli):
    assert "simulated samples" in cli("grade", "soy-sauce", "--grades", 2).out
