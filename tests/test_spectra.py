import runpy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import savgol_filter
from spreadsheet import calculated
from test_export import assert_same, run_onnx

import evoann
from evoann import EvoANNError, inspection
from evoann.data.spectrum import Spectrum
from evoann.data.table import Table
from evoann.families.formula import formula
from evoann.families.genes import RandomSampler
from evoann.model.coding import fit_coding
from evoann.model.pretreatment import UNTREATED, Pretreatment, Treatment
from evoann.scoring.baselines import linear_predictions
from evoann.search.space import load_space
from evoann.search.treatments import Treatments

pytestmark = pytest.mark.usefixtures("few_folds")

AXIS = np.arange(1000, 1192, 2)
WHOLE = Spectrum(0, len(AXIS))
EVERY = np.arange(len(AXIS))


def simulated(rows=48, seed=0):
    """Three peaks under strong scatter. The target is the height of the one at 1100, beside the others'."""
    rng = np.random.default_rng(seed)
    heights = rng.uniform(1, 2, (rows, 3)) * [0.2, 0.2, 0] + [0, 0, 1]
    peaks = np.exp(-(((AXIS - np.array([[1100], [1030], [1160]])) / [[8], [10], [14]]) ** 2))
    clean = heights @ peaks + rng.normal(0, 0.001, (rows, len(AXIS)))
    measured = clean * rng.uniform(0.4, 2, (rows, 1)) + rng.normal(0, 0.5, (rows, 1))
    return pd.DataFrame(measured, columns=AXIS.astype(str)), heights[:, 0]


def beside_others(spectra, seed=0):
    rng = np.random.default_rng(seed)
    others = {"moisture": rng.normal(12, 2, len(spectra)), "kind": rng.choice(["a", "b"], len(spectra))}
    return pd.concat([pd.DataFrame(others), spectra.assign(weight=rng.normal(50, 5, len(spectra)))], axis=1)


def found(inputs):
    return Table.build(inputs, np.arange(len(inputs), dtype=float), "regression", independent=True).spectrum


def test_a_spectrum_is_found_by_its_names_or_its_values_also_beside_other_columns():
    spectra, _ = simulated()
    mixed = beside_others(spectra)
    assert found(spectra) == found(spectra.to_numpy()) == found(spectra.iloc[:, ::-1].add_suffix(" cm-1")) == WHOLE
    assert found(mixed) == Spectrum(2, 98)
    assert found(mixed.drop(columns="kind").to_numpy()) == Spectrum(1, 97)
    assert found(spectra.mask(np.random.default_rng(0).random(spectra.shape) < 0.01).clip(-9, 9)) == WHOLE


def test_a_chromatogram_with_a_noisy_baseline_is_found():
    rng, times = np.random.default_rng(0), np.arange(400)
    peaks = np.exp(-(((times - rng.uniform(20, 380, (8, 1))) / 4) ** 2))
    assert found(rng.uniform(1, 3, (40, 8)) @ peaks + rng.normal(0, 0.01, (40, 400))) == Spectrum(0, 400)


def test_columns_with_no_order_are_no_spectrum():
    rng = np.random.default_rng(0)
    diluted = rng.lognormal(0, 1, (60, 1)) * rng.lognormal(0, 0.2, (60, 80)) * rng.lognormal(0, 2, 80)
    shuffled = simulated()[0].to_numpy()[:, rng.permutation(len(AXIS))]
    assert [found(each) for each in (rng.normal(size=(60, 80)), diluted, shuffled, np.ones((9, 80)))] == [None] * 4


@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_pretreatments_are_the_textbook_ones(derivative):
    x = simulated()[0].to_numpy()
    slopes, offsets = np.polyfit(x.mean(axis=0), x.T, 1)[:, :, None]
    corrected = {
        "none": x,
        "snv": (x - x.mean(1)[:, None]) / x.std(1)[:, None],
        "msc": (x - offsets) / slopes - x.mean(),
    }
    for scatter, expected in corrected.items():
        treated = Pretreatment.fit(WHOLE, Treatment(scatter, derivative, 11), x).treated(x, EVERY)
        np.testing.assert_allclose(treated[:, 5:-5], savgol_filter(expected, 11, 2, derivative)[:, 5:-5], atol=1e-10)
        np.testing.assert_allclose(treated[:, [0, -1]], treated[:, [5, -6]], atol=1e-12)


def test_a_gap_leaves_no_spike():
    x = simulated()[0].to_numpy()
    pretreatment, gapped = Pretreatment.fit(WHOLE, Treatment("snv", 2, 7), x), x.copy()
    gapped[:, 33] = np.nan
    whole = pretreatment.treated(x, EVERY)
    assert np.abs(pretreatment.treated(gapped, EVERY) - whole).max() < 0.1 * np.abs(whole).max()


def test_a_coding_learns_from_its_own_rows_alone_and_keeps_ordinary_columns_whole():
    spectra, y = simulated()
    table, rows = Table.build(beside_others(spectra), y, "regression"), np.arange(30)

    def fitted(values):
        genes = table.y[rows], table.spectrum, Treatment("msc", 1, 9, False, (2, 3, 12))
        return fit_coding("pls4", values, rows, np.arange(values.shape[1]), table.schema.categorical, *genes)

    other = table.values.copy()
    other[30:, 2:] += 5
    coded = fitted(table.values).apply(table.values)
    np.testing.assert_array_equal(coded, fitted(other).apply(table.values))
    assert coded.shape[1] == 4 + 2 + 2 and np.corrcoef(coded[:, 4], table.values[:, 0])[0, 1] == pytest.approx(1)
    weights = np.linalg.lstsq(coded[:30, :4], y[:30] - y[:30].mean())[0]
    assert np.corrcoef(coded[30:, :4] @ weights, y[30:])[0, 1] > 0.8


@given(st.integers(0, 10**6), st.integers(8, 300))
def test_operators_keep_treatments_inside_the_space(seed, points):
    rng, space = np.random.default_rng(seed), load_space({"scatter": ["none", "snv"], "window": [5, 7]})
    treatments = Treatments(space, spectrum := Spectrum(3, 3 + points))
    child = treatments.sample(RandomSampler(rng), UNTREATED)
    for _ in range(8):
        mutated = treatments.mutate_bands(treatments.mutate(child, rng), rng.random(points + 3), rng)
        child = treatments.cross(mutated, treatments.sample(RandomSampler(rng), UNTREATED), rng)
        assert treatments.admit(child) == child and child.scatter != "msc" and child.window in (0, 5, 7)
        assert (
            len(read := child.points(spectrum))
            and spectrum.holds(read).all()
            and (child.window or not child.derivative)
        )


def test_the_linear_baseline_of_a_spectrum_is_pretreated_pls():
    spectra, y = simulated(80)
    table, train = Table.build(spectra, y, "regression"), np.arange(50)
    pls, ridge, capped = (
        np.std(linear_predictions(each, train, table.values[50:], "rmse", cap)[:, 0] - y[50:])
        for each, cap in ((table, None), (replace(table, spectrum=None), None), (table, 95))
    )
    assert pls < 0.3 * ridge and capped == pytest.approx(ridge, rel=0.2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    spectra, y = simulated()
    beside_others(spectra).assign(fat=y).to_csv((folder := tmp_path_factory.mktemp("spectra")) / "nir.csv", index=False)
    spectra, y = simulated(20, 1)
    beside_others(spectra, 1).assign(fat=y).to_csv(folder / "test.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def searched(folder, cli):
    (folder / "space.toml").write_text("folds = 2\neffort = 0.3\nparallel = 2")
    options = ("--evaluations", 30, "--test", folder / "test.csv", "--space", folder / "space.toml")
    shown = cli("search", folder / "nir.csv", "--target", "fat", "--out", folder / "run", *options)
    assert shown.code == 0, shown.err
    return evoann.open_run(folder / "run"), shown.out


def test_check_names_the_spectrum_and_the_option_overrides_it(folder, cli):
    def check(*options):
        return cli("check", folder / "nir.csv", "--target", "fat", *options)

    assert "96 inputs '1000' to '1190' are taken as a spectrum" in check().out
    assert check("--spectrum", "none", "--json").json["spectrum"] is None
    assert check("--spectrum", "1100:1010", "--json").json["spectrum"] == ["1010", "1100"]
    for text, cause in (
        ("1000:1004", "at least 8"),
        ("moisture:1100", "'kind'"),
        ("1000:1191", "1191"),
        ("all", "FIRST:LAST"),
    ):
        assert (refused := check("--spectrum", text)).code and cause in refused.err


def test_an_estimator_takes_the_same_option():
    spectra, y = simulated(30)
    options = {"n_evaluations": 2, "n_jobs": 1, "search_space": {"folds": 2}}
    treated = (evoann.EvoANNRegressor(spectrum=each, **options).fit(spectra, y) for each in (None, "none", "1:20"))
    assert [each.history_["derivative"].any() for each in treated] == [True, False, True]
    with pytest.raises(EvoANNError, match="no column 'nir'"):
        evoann.EvoANNRegressor(spectrum="nir:1100").fit(spectra, y)


def test_a_run_pretreats_and_says_how_and_where_it_matters(searched, cli):
    run, shown = searched
    findings, page = inspection.Findings(run), (run.folder / "report.html").read_text("utf-8")
    assert run.result["test"]["r2"] > 0.97 and run.result["linear_model"] == "PLS"
    assert "RPD" in shown and "bias" in shown and "The linear model is PLS with" in shown
    assert findings.pretreatments()["share"].sum() == pytest.approx(1)
    assert any(each.scatter != "none" for each in run.model().treatments)
    assert 1085 < int(findings.inputs().query("input not in ['moisture', 'kind', 'weight']")["input"].iloc[0]) < 1115
    assert 'id="spectra"' in page and "mean spectrum" in page and findings.pretreatments()["pretreatment"][0] in page
    assert "pretreatment" in cli("inspect", run.folder, "--genome", 1).out


def test_a_replay_of_a_spectral_run_is_the_same_run(searched, folder, no_reports):
    again = evoann.replay(searched[0].folder, out=folder / "again", n_jobs=1)
    np.testing.assert_array_equal(again.held_out().predictions, searched[0].held_out().predictions)


@pytest.mark.parametrize("strategy", ["optuna", "random"])
def test_the_other_strategies_search_the_same_genes(strategy):
    space = {"folds": 2, "effort": 0.2, "start": [], "ensemble": 1}
    history = evoann.EvoANNRegressor(n_evaluations=24, strategy=strategy, search_space=space, n_jobs=1, random_state=0)
    history = history.fit(*simulated(24)).history_
    assert all(history[gene].nunique() > 1 for gene in ("scatter", "derivative", "scaled", "kind"))
    assert history["bands"].notna().any() and (history["status"] != "failed").all()


def test_a_cap_on_inputs_leaves_the_spectrum_untreated():
    for limits in ({"max_features": 4}, {"max_features": 4, "max_weights": 12}):
        model = evoann.EvoANNRegressor(n_evaluations=3, n_jobs=1, search_space={"folds": 2}, **limits)
        assert model.fit(*simulated(30)).support_.sum() <= 4


def treated_models(run):
    """The run's networks, each under another pretreatment."""
    model, rng = run.model(), np.random.default_rng(0)
    spectrum = run.record.data.spectrum
    genes = [Treatment(*each) for each in (("msc", 0, 0), ("snv", 2, 9), ("none", 1, 5), ("msc", 0, 13))]
    spectra = run.sample().values[:, spectrum.columns]
    steps = [Pretreatment.fit(spectrum, genes[at], spectra) for at in np.resize(rng.permutation(4), len(model.members))]
    members = (
        replace(member, coding=replace(member.coding, pretreatment=each))
        for member, each in zip(model.members, steps, strict=True)
    )
    return model, replace(model, members=tuple(members)), run.model("small")


def test_exports_reproduce_the_pretreatment_gaps_and_all(searched, tmp_path):
    table = beside_others(simulated(6, 2)[0])
    table.iloc[0, [2, 40, 41]], table.iloc[1, 20:40], table.iloc[2, 50] = np.nan, np.nan, -np.inf
    for number, model in enumerate(treated_models(searched[0])):
        module = runpy.run_path(str(evoann.export(model, None, tmp_path / f"{number}.py")))
        assert_same(model, table, module["predict"](table))
        assert_same(model, table, *run_onnx(evoann.export(model, None, tmp_path / f"{number}.onnx"), table))
    steps = pd.read_csv(evoann.export(treated_models(searched[0])[1], None, tmp_path / "m.csv"))["step"]
    assert {"reference", "snv", "msc", "filter", "unit centre"} <= set(steps)


@pytest.fixture(params=[("snv", 0, 7), ("snv", 1, 9), ("none", 2, 5), ("snv", 0, 0)])
def small(request, searched):
    run = searched[0]
    model, spectrum = run.model("small"), run.record.data.spectrum
    pretreatment = Pretreatment.fit(spectrum, Treatment(*request.param), run.sample().values[:, spectrum.columns])
    coding = model.members[0].coding
    coding = replace(coding, pretreatment=pretreatment, scale=replace(coding.scale, limit=1e6))
    return replace(model, members=(replace(model.members[0], coding=coding),))


def test_the_formula_of_a_pretreated_network_is_the_model(small):
    from test_small_runs import by_the_formula

    table, text = beside_others(simulated(2, 2)[0]), formula(small)
    found = [by_the_formula(text, row) for row in table.to_dict("records")]
    np.testing.assert_allclose(found, small.evaluate(small.matrix(table)), rtol=1e-7)


def test_the_workbook_pretreats_pasted_spectra(small, tmp_path):
    table = beside_others(simulated(3, 2)[0])[small.inputs]
    table.iloc[2, 20] = np.nan
    found = calculated(small, table, tmp_path / "model.xlsx")
    np.testing.assert_allclose(found["prediction"][:2], small.predict(table[:2]), rtol=1e-7)
    assert found["warning"].tolist() == ["", "", "Check the spectrum: it cannot be read"]
