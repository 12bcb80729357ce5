import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from evoann.prediction import domain

pytestmark = pytest.mark.filterwarnings("error")


def blame(training, values, units=None):
    units = np.arange(len(training)) if units is None else units
    return domain.Domain.fit(training, units, np.zeros(values.shape[1], bool)).blame(
        values, np.zeros(values.shape, bool)
    )


def concentrations(rows, inputs):
    """Simulated: correlated and skewed, in very different units."""
    rng = np.random.default_rng(0)
    logs = 0.3 * rng.normal(size=(rows + 300, 3)) @ rng.normal(size=(3, inputs))
    values = np.exp(logs + 0.2 * rng.normal(size=logs.shape)) * 10.0 ** rng.integers(-12, 12, inputs)
    return values[:rows], values[rows:]


@pytest.mark.parametrize("shape", [(100, 29), (2000, 5), (60, 500), (300, 300), (100, 1)])
def test_like_rows_pass_and_a_wrong_unit_is_blamed(shape):
    training, new = concentrations(*shape)
    assert np.mean(blame(training, new) != domain.INSIDE) <= 0.1
    for factor in (1e3, 1e-3, -1):
        wrong = new.copy()
        wrong[:, -1] *= factor
        assert np.mean(blame(training, wrong) == shape[1] - 1) >= 0.9


def test_values_in_range_but_in_a_new_combination():
    rng = np.random.default_rng(0)
    training = rng.normal(size=(300, 1)) + 0.1 * rng.normal(size=(300, 4)) - 25
    assert blame(training, np.array([[1, 1, 1, 1], [1, 1, -1, 1.0]]) - 25).tolist() == [domain.INSIDE, 2]


def test_a_gap_is_no_evidence_but_an_empty_row_is():
    rng = np.random.default_rng(0)
    training = rng.normal(size=(300, 1)) + 0.01 * rng.normal(size=(300, 6))
    rows = np.array([[1.5] * 5 + [np.nan], [np.nan] * 6])
    assert (blame(training, rows) != domain.INSIDE).tolist() == [False, True]


def test_gaps_non_detects_zeros_and_constants_in_training():
    rng = np.random.default_rng(0)
    values = np.vstack(concentrations(200, 8))
    values[rng.random(500) < 0.4, 0], values[rng.random(500) < 0.4, 1] = np.nan, -np.inf
    values[rng.random(500) < 0.7, 2], values[:, 3], values[:, 4] = 0, 0.1, np.nan
    training, new = values[:200], values[200:]
    assert np.mean(blame(training, new) != domain.INSIDE) <= 0.1
    new[:, 3] = 0.2
    assert np.mean(blame(training, new) == 3) >= 0.99


def test_an_unseen_category_is_blamed_and_a_missing_one_is_not():
    training = np.column_stack([np.linspace(0, 1, 50), np.arange(50) % 2])
    values, unseen = np.array([[0.5, np.nan]] * 2), np.array([[False, True], [False, False]])
    assert domain.Domain.fit(training, np.arange(50), np.array([False, True])).blame(values, unseen).tolist() == [
        1,
        domain.INSIDE,
    ]


def test_replicates_do_not_tighten_the_limits():
    training, new = concentrations(40, 100)
    replicates = training.repeat(5, axis=0) * np.random.default_rng(1).normal(1, 0.001, (200, 100))
    assert np.mean(blame(replicates, new, np.arange(40).repeat(5)) != domain.INSIDE) <= 0.1


CELLS = st.floats(-1e15, 1e15) | st.sampled_from([np.nan, -np.inf, 0.0])


@given(arrays(float, array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=6), elements=CELLS))
def test_a_verdict_does_not_depend_on_the_other_samples(training):
    values = np.vstack([training * 3 + 1, np.full(training.shape[1], 1e300)])
    assert blame(training, values).tolist() == [blame(training, row[None])[0] for row in values]


@pytest.mark.parametrize("noise", [1e-5, 1e-3])
def test_faults_in_simulated_spectra_are_flagged(noise):
    rng, channels = np.random.default_rng(0), np.arange(100)
    bands = np.exp(-0.5 * ((channels - np.array([[15], [40], [60], [85]])) / 12) ** 2)
    spectra = rng.uniform(1, 3, (450, 4)) @ bands + rng.normal(2, 0.4, (450, 1)) + noise * rng.normal(size=(450, 100))
    training, new = spectra[:150], spectra[150:]
    new[::3, 5] = np.nan
    assert np.mean(blame(training, new) != domain.INSIDE) <= 0.05
    assert np.mean(blame(training, new + 0.2 * (channels == 70)) == 70) >= 0.95
    for fault in (0.005 * rng.normal(size=new.shape), 0.03 * np.exp(-0.5 * ((channels - 50) / 3) ** 2)):
        assert np.mean(blame(training, new + fault) != domain.INSIDE) >= 0.95


def test_a_constant_is_inside_though_its_logarithm_is_rounded_otherwise(monkeypatch):
    training = np.c_[np.random.default_rng(0).normal(size=(60, 2)), np.full(60, 7.0)]
    fitted = domain.Domain.fit(training, np.arange(60), np.zeros(3, bool))
    monkeypatch.setattr("evoann.prediction.domain.asinh", lambda values: np.arcsinh(values) * (1 + 4e-16))
    new = np.array([[0, 0, 7.0], [0, 0, 7.001]])
    assert fitted.blame(new, np.zeros(new.shape, bool)).tolist() == [domain.INSIDE, 2]
