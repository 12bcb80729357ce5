"""Principal and PLS components, as matrices to project scaled inputs on."""

import warnings

import numpy as np

ROWS_PER_COMPONENT = 6  # components past one for every six rows are mostly noise, so whitening holds them down
PLS_ITERATIONS = 10  # for each component of several targets: a slightly turned one serves as well
FAINTEST = 1e-11  # of the largest variance: below it a component is rounding error


def project(z: np.ndarray, is_point: np.ndarray, count: int, targets: np.ndarray | None) -> np.ndarray:
    """[columns, components], by PLS if there are `targets`.

    Ordinary columns beside a spectrum's points pass through, or the many points would drown them.
    """
    projected = is_point if is_point.any() else ~is_point
    own = z if projected.all() else z[:, projected]
    components = _principal(own, count) if targets is None else _pls(own, targets, count)
    projection = np.zeros((len(projected), components.shape[1] + np.count_nonzero(~projected)))
    projection[projected, : components.shape[1]] = components
    projection[np.flatnonzero(~projected), np.arange(components.shape[1], projection.shape[1])] = 1
    return projection


def pls_components(x: np.ndarray, y: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rotations [columns, components] and y's loadings [outputs, components]: up to `count` that still vary."""
    from sklearn.cross_decomposition import PLSRegression  # predicting need not wait for scikit-learn

    count = min(count, len(x) - 1, x.shape[1])
    if count < 1 or not np.ptp(x, axis=0).any() or not np.ptp(y, axis=0).any():
        return np.zeros((x.shape[1], 0)), np.zeros((y.shape[1], 0))
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # about convergence, and targets that are used up
        model = PLSRegression(count, scale=False, max_iter=PLS_ITERATIONS).fit(x, y)
    variances = ((x - x.mean(axis=0)) @ model.x_rotations_).var(axis=0)
    kept = np.logical_and.accumulate(variances > FAINTEST * variances[0])
    return model.x_rotations_[:, kept], model.y_loadings_[:, kept]


def _pls(z: np.ndarray, targets: np.ndarray, count: int) -> np.ndarray:
    """At unit variance."""
    rotations = pls_components(z, targets, count)[0]
    return rotations / (z @ rotations).std(axis=0) if rotations.size else np.zeros((z.shape[1], 1))


def principal_axes(
    z: np.ndarray, count: int | None = None, faintest: float = FAINTEST
) -> tuple[np.ndarray, np.ndarray]:
    """Of centred rows: the variances, the largest first, and their axes [columns, components] at unit length.

    Those below `faintest` of the largest are left out.
    """
    is_wide = z.shape[1] > len(z)
    variances, axes = np.linalg.eigh((z @ z.T if is_wide else z.T @ z) / len(z))
    kept = np.flatnonzero(variances > faintest * variances.max(initial=0))[::-1][:count]
    variances, axes = variances[kept], axes[:, kept]
    if is_wide:
        axes = z.T @ axes / np.sqrt(variances * len(z))
    return variances, axes


def _principal(z: np.ndarray, count: int) -> np.ndarray:
    """The first `count` principal components at unit variance; for 0, all of them, the faintest held down."""
    variances, axes = principal_axes(z, count or None)
    if not len(variances):
        return np.zeros((z.shape[1], 1))
    trusted, damping = len(z) // ROWS_PER_COMPONENT, 0
    if not count and len(variances) > trusted:
        damping = variances[min(len(variances) - 1, max(1, trusted))]
    return axes / np.sqrt(variances + damping)


def most_alike(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The columns of `x`, in the order of how closely they go with any column of `y`."""
    spread = x.std(axis=0)
    likeness = np.abs((y - y.mean(axis=0)).T @ x).max(axis=0) / np.where(spread > 0, spread, np.inf)
    return np.argsort(-likeness, kind="stable")
