"""The training samples as a reader wants to see them: by the model's markers, and on principal components."""

from typing import NamedTuple

import numpy as np

from evoann.data.spectrum import Spectrum
from evoann.model.coding import fit_coding
from evoann.model.components import principal_axes
from evoann.model.ensemble import Model


class TwoComponents(NamedTuple):
    scores: np.ndarray  # [rows, 2]
    explained: list[float]


def principal_components(model: Model, values: np.ndarray, spectrum: Spectrum | None) -> TwoComponents | None:
    """Of all numbers, standardised and skewed ones on logs; or of the whole spectrum, pretreated and centred.

    The inputs that the target chose would separate its classes even in noise.
    """
    categorical, rows = model.schema.categorical, np.arange(len(values))
    if spectrum:
        treatment, inputs = next(iter(model.treatments))._replace(scaled=False, bands=None), np.r_[spectrum.columns]
        coding = fit_coding("standard", values, rows, inputs, categorical, None, spectrum, treatment)
    elif len(inputs := np.flatnonzero(~categorical)) > 1:
        coding = fit_coding("asinh", values, rows, inputs, categorical)
    else:
        return None
    x = coding.apply(values)[:, : len(coding.numeric)]
    x = x - x.mean(axis=0)
    variances, axes = principal_axes(x)
    if len(variances) < 2:
        return None
    return TwoComponents(x @ axes[:, :2], (variances[:2] / variances.sum()).tolist())
