import subprocess
import sys
from itertools import pairwise
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

import evoann
from evoann import EvoANNError, plots

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NAMES = ["酒精", "δ13C", "$x_1$", "<b>", "_first", r"$\broken{$"]
TABLE = pd.DataFrame(np.random.default_rng(0).uniform(size=(30, 6)), columns=NAMES)
LABELS = NAMES * 5
OUTCOMES = dict.fromkeys(NAMES, (TABLE["<b>"] > 0.5, TABLE["δ13C"]))


def texts(figure):
    return [element.text or "" for element in ElementTree.fromstring(plots.svg(figure)).findall(".//{*}text")]


FIGURES = {
    "confusion": lambda: plots.confusion_matrix(LABELS, LABELS[::-1]),
    "roc": lambda: plots.roc_curves(OUTCOMES),
    "calibration": lambda: plots.calibration(OUTCOMES),
    "errors": lambda: plots.error_curves(dict(TABLE.items()), goal=1e-3),
    "bars": lambda: plots.sensitivity_bars(evoann.sensitivity(LogisticRegression().fit(TABLE, LABELS), TABLE)),
    "curves": lambda: plots.response_curves(evoann.response_curves(LogisticRegression().fit(TABLE, LABELS), TABLE)),
    "network": lambda: plots.network([TABLE.assign(bias=0), TABLE.T.assign(bias=0)], ["relu"]),
    "loadings": lambda: plots.loadings(evoann.grade(TABLE, 3)),
    "components": lambda: plots.components(evoann.grade(TABLE[:6].set_axis(NAMES), 3)),
    "dendrogram": lambda: plots.dendrogram(evoann.grade(TABLE[:6].set_axis(NAMES), 3, method="linkage")),
}


@pytest.mark.parametrize("name", FIGURES)
def test_text_shows_as_typed_and_settings_are_left_alone(name):
    before = dict(matplotlib.rcParams.copy().find_all("font|text|svg|axes"))
    shown = " ".join(texts(FIGURES[name]()))
    assert all(name in shown for name in NAMES)
    assert "mathdefault" not in shown
    assert dict(matplotlib.rcParams.find_all("font|text|svg|axes")) == before


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4)), max_size=20))
def test_roc_area_agrees_with_scikit_learn(rows):
    positive, scores = zip((True, 1), (False, 2), *rows, strict=True)
    curve = plots.roc_curves({"a": (positive, scores)}).axes[0].lines[-1]
    assert np.trapezoid(curve.get_ydata(), curve.get_xdata()) == pytest.approx(roc_auc_score(positive, scores))


def test_confusion_has_actual_classes_in_rows():
    figure = plots.confusion_matrix(list("aaab"), list("abbb"), classes=["b", "a"])
    assert [text.get_text() for text in figure.axes[0].texts] == ["1", "0", "2", "1"]


def test_calibration_bins_keep_ties_together():
    line = plots.calibration({"a": ([0, 0, 0, 1] * 5 + [1] * 20, [0.2] * 20 + [0.9] * 20)}).axes[0].lines[-1]
    assert line.get_xydata() == pytest.approx(np.array([[0.2, 0.25], [0.9, 1]]))


def test_residuals_are_measured_minus_predicted():
    assert plots.residuals([10, 20], [9, 22], relative=True).axes[0].lines[0].get_ydata().tolist() == [-10, 10]


def test_held_values_get_a_line_each():
    curves = evoann.response_curves(LinearRegression().fit(TABLE, range(30)), TABLE, "酒精", at={"<b>": [0.1, 0.5]})
    (axes,) = plots.response_curves(curves).axes
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["0.1", "0.5"]


def test_a_network_shows_its_strongest_inputs_and_each_sign():
    layer = pd.DataFrame([[0.01] * 98 + [-3, 2, 9]], index=["y"], columns=[*(f"x{i}" for i in range(100)), "(bias)"])
    figure = plots.network([layer])
    assert {"x98", "x99", "14 of 100"} <= set(texts(figure))
    assert [matplotlib.colors.to_hex(c).upper() for c in figure.artists[0].get_colors()[-2:]] == [*plots.COLOURS[:2]]


def test_the_front_joins_the_genomes_that_no_smaller_one_beats():
    genomes = pd.DataFrame({"weights": [10, 10, 50, 90, 400], "fitness": [0.8, 0.6, 0.7, 0.4, 0.4], "share": 0})
    assert plots.front(genomes).axes[0].lines[1].get_xydata().tolist() == [[10, 0.6], [90, 0.4]]


def test_many_rows_make_small_files():
    values = np.random.default_rng(0).normal(size=20_000)
    assert len(plots.svg(plots.predicted_against_measured(values, values + 1))) < 100_000
    assert len(plots.dendrogram(evoann.grade(values[:500], 4)).axes[0].get_yticks()) == 60


@pytest.mark.parametrize(("ending", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_own_figures_save_in_the_style(tmp_path, ending, start):
    with plots.styled():
        figure, (axes,) = plots.new_figure()
        axes.bar([*NAMES, "ไทย"], range(7))
    assert plots.save(figure, tmp_path / "new" / f"a.{ending}").read_bytes().startswith(start)


def test_mistakes_are_named(tmp_path):
    with pytest.raises(EvoANNError, match="true or false"):
        plots.roc_curves({"a": (["good", "bad"], [1, 0])})
    with pytest.raises(EvoANNError, match="one value for each row"):
        plots.residuals([1, 2], [1])
    with pytest.raises(EvoANNError, match="figure format"):
        plots.save(plots.new_figure()[0], tmp_path / "figure.docx")


def test_plots_and_explanations_need_neither_pyplot_nor_scikit_learn():
    code = "import sys, evoann.plots, evoann.inspection; print({'matplotlib.pyplot', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], encoding="utf-8").strip() == "set()"


def test_long_tick_labels_never_collide():
    figure, (axes,) = plots.new_figure(size=(1.9, 1.4), margins=plots.style.Margins())
    axes.plot([1000.00012, 1000.00091], [0, 1])
    figure.draw_without_rendering()
    boxes = [each.get_window_extent() for each in axes.get_xticklabels()]
    assert len(boxes) > 1 and all(one.x1 < other.x0 for one, other in pairwise(boxes))


def test_a_calibration_curve_never_falls():
    for seed in range(20):
        chances = (rng := np.random.default_rng(seed)).beta(0.5, 0.5, 120)
        line = plots.calibration({"a": (rng.random(120) < chances, chances)}).axes[0].lines[-1]
        assert (np.diff(line.get_xydata(), axis=0) >= 0).all()
