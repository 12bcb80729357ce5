"""Training a radial genome. Its heritable weights are its input scales, sharpness, linear term and noise."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from evoann.data.spectrum import Spectrum
from evoann.families.genome import Trained, Training
from evoann.families.radial.evidence import Evidence, Hyperparameters
from evoann.families.radial.solving import solve_radial
from evoann.model.coding import QUADRATIC, SLOTS, is_product
from evoann.model.weights import Weights

if TYPE_CHECKING:
    from evoann.families.radial.genome import RadialGenome

MAX_SURFACE_NOISE = 0.01  # beside the signal. A misfit is no reason to shrink a design's quadratic towards its mean
MIN_TERM_SPREAD = 0.05  # of a term between -1 and 1; one that varies less is as good as constant


def train_radial(genome: "RadialGenome", training: Training) -> Trained:
    """It starts from the mean of its parents."""
    problem, _, coding, _, all_targets, rows, parents, rng, check = training
    groups, usual_scales = _groups(coding.columns, problem.spectrum, genome.treatment.stride)
    shape = genome.shape if genome.layers else None
    x = training.inputs(rows)
    y = np.sign(all_targets[rows]) if problem.classify else all_targets[rows]
    weights = problem.weights_of(rows)

    some = rng.permutation(len(rows))
    if weights is not None:  # the evidence takes no weights, so a light row is left out of it by chance
        some = some[rng.random(len(some)) * weights.mean() < weights[some]]
    some = some[: genome.rows]
    centred, targets = (each[some] - each[some].mean(axis=0, dtype=np.float64) for each in (x, y))
    if genome.coding == QUADRATIC:  # the products of a composite design are small, and no less likely for that
        usual_scales /= np.maximum(centred.std(axis=0), MIN_TERM_SPREAD)
    usual_scales /= np.sqrt(centred.var(axis=0) @ usual_scales**2) or 1
    evidence = Evidence(centred * usual_scales, targets, groups, shape, genome.scale_spread, problem.classify)
    found = evidence.compressed().maximised(_inherited(parents, coding.columns, groups), genome.steps, check)
    if problem.is_design and not shape:
        found = found._replace(noise=min(found.noise, MAX_SURFACE_NOISE * found.linear))
    check()

    scales = found.scales[groups]
    class_weights = problem.class_weights if problem.classify else None
    units = sum(genome.layers)
    network = solve_radial(
        x, y, problem.groups[rows], scales * usual_scales, found, shape, units, class_weights, rng, weights
    )
    return Trained(network, Weights.from_flat(coding.columns, (1, 1), np.r_[scales, found[1:]].astype(np.float32)))


def _groups(columns: np.ndarray, spectrum: Spectrum | None, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns that share a scale: an input's, or a band's. And the scales at which a band counts as one input."""
    owners = np.where((columns < 0) | is_product(columns), columns, columns // SLOTS)
    scales = np.ones(len(columns))
    if spectrum:
        is_point = spectrum.holds(owners)
        owners[is_point] = spectrum.start + spectrum.band_of_point[owners[is_point] - spectrum.start]
        scales[is_point] = (spectrum.n_bands * stride / len(spectrum)) ** 0.5
    return np.unique(owners, return_inverse=True)[1], scales


def _inherited(parents: Sequence[Weights], columns: np.ndarray, groups: np.ndarray) -> Hyperparameters:
    """A group that is new to the parents has the usual scale."""
    if not parents:
        return Hyperparameters.usual(groups.max(initial=-1) + 1)
    flat = np.array([each.aligned(columns).flat() for each in parents], np.float64)
    owners = np.concatenate([groups, groups.max(initial=-1) + np.array([1, 2, 3])])
    logs, known = (np.bincount(owners, each.sum(axis=0)) for each in (np.log(np.where(flat > 0, flat, 1)), flat > 0))
    return Hyperparameters.from_logs(logs / np.maximum(known, 1))
