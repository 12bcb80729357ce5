"""matplotlib figures, built without pyplot. Each function returns a Figure; `save` and `svg` write it."""

from evoann.plots.contours import contours
from evoann.plots.explain import bars, response_curves, sensitivity_bars
from evoann.plots.genome import family_tree, network
from evoann.plots.grading import components, dendrogram, loadings
from evoann.plots.grids import score_grids
from evoann.plots.samples import markers, own_probabilities, score_plot
from evoann.plots.scores import (
    calibration,
    confusion_matrix,
    error_curves,
    heat_map,
    predicted_against_measured,
    residuals,
    roc_curves,
)
from evoann.plots.search import diversity, front, operator_gains, progress
from evoann.plots.small import ancestors, evolution, sparse_network
from evoann.plots.spectra import along_spectrum, spectra
from evoann.plots.style import COLOURS, log_scale, new_figure, save, styled, svg

__all__ = [
    "COLOURS",
    "along_spectrum",
    "ancestors",
    "bars",
    "calibration",
    "components",
    "confusion_matrix",
    "contours",
    "dendrogram",
    "diversity",
    "error_curves",
    "evolution",
    "family_tree",
    "front",
    "heat_map",
    "loadings",
    "log_scale",
    "markers",
    "network",
    "new_figure",
    "operator_gains",
    "own_probabilities",
    "predicted_against_measured",
    "progress",
    "residuals",
    "response_curves",
    "roc_curves",
    "save",
    "score_grids",
    "score_plot",
    "sensitivity_bars",
    "sparse_network",
    "spectra",
    "styled",
    "svg",
]
