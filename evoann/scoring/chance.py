"""Whether held-out predictions are better than chance."""

from functools import partial

import numpy as np

from evoann.scoring.intervals import MIN_GROUPS_TO_TELL, score_interval, scores, upper_bound
from evoann.scoring.metrics import ScoreFunction, mae, rmse

TINY = 1e-300  # a perfect prediction has no logarithm


def better_than_chance(y: np.ndarray, predictions: np.ndarray, groups: np.ndarray) -> bool | None:
    """None if they are ahead, but on too few groups to tell. Of several targets, one is enough."""
    if len(np.unique(groups)) < MIN_GROUPS_TO_TELL:
        own = scores(y, predictions)
        is_ahead = own["auc"] > 0.5 if y.ndim == 1 else own["r2"] > 0
        return None if is_ahead else False
    if y.ndim == 1:
        # Unlike accuracy, the AUC shows what a model knows of a rare class too.
        found = score_interval("auc", y, [predictions], groups)
        return found is not None and found[0] > 0.5
    for measured, predicted in zip(y.T, predictions.T, strict=True):
        # On ranks, one sample that is far off cannot hide what the model knows of all the others.
        levels, counts = np.unique(measured, return_counts=True)
        ranks, predicted_ranks = np.interp([measured, predicted], levels, counts.cumsum() - counts / 2)
        if beats_a_constant(measured, predicted, groups) or beats_a_constant(ranks, predicted_ranks, groups):
            return True
    return False


def beats_a_constant(y: np.ndarray, predictions: np.ndarray, groups: np.ndarray) -> bool:
    """For one target: by its RMSE against the mean, or by its MAE against the median."""

    def log_ratio(error: ScoreFunction, constant: float, rows: np.ndarray) -> float:
        """Unlike a difference, it is steady where a few large values make most of the constant's error."""
        with np.errstate(all="ignore"):
            return float(np.log(np.divide(error(y[rows], predictions[rows]) + TINY, error(y[rows], constant))))

    constants = ((rmse, y.mean()), (mae, np.median(y)))
    return any(upper_bound(partial(log_ratio, *each), groups) < 0 for each in constants)
