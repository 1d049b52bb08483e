"""Fit one narrow layer to a wide one's outputs, by least squares."""

import numpy as np

from craft_sdk.support.arrays import Array

_RIDGE = 0.02  # deep layers have thousands of unknowns, and a crop shows them few different things
_ROUNDS = 5


def fit_layer(
    patches: Array, wanted: Array, kernel: Array, widen: Array | None, metric: Array, is_rectified: bool
) -> tuple[Array, Array | None]:
    """Improve `kernel` and `widen`, so that `patches @ kernel @ widen` is near `wanted`. Last rows are biases.

    `metric` weighs the errors of the output's channels. Before a ReLU, any negative value is as good as another, so
    each round takes its own negative values as targets, which leaves the layer's few ranks to the values that pass.
    """
    kernel, solver = kernel.astype(np.float32), _ridge_inverse(patches)
    reached = np.column_stack([patches @ kernel, patches[:, -1]])
    found = reached[:, :-1] if widen is None else reached @ widen.astype(np.float32)
    for _ in range(_ROUNDS if is_rectified else 1):
        target = np.where(wanted > 0, wanted, np.minimum(found, 0)) if is_rectified else wanted
        misfit = target - found
        if widen is not None:
            weighted = metric @ widen[:-1].T
            misfit = misfit @ (weighted @ np.linalg.pinv(widen[:-1] @ weighted, hermitian=True)).astype(np.float32)
        kernel += solver @ (patches.T @ misfit)
        found = reached[:, :-1] = patches @ kernel
        if widen is not None:
            widen = widen.astype(np.float32)
            widen += _ridge_inverse(reached) @ (reached.T @ (target - reached @ widen))
            found = reached @ widen
    return kernel, widen


def _ridge_inverse(rows: Array) -> Array:
    """With it, a fit stays near its start in directions that the samples do not reach."""
    gram = (rows.T @ rows).astype(np.float64)
    ridge = _RIDGE * np.diag(gram) + 1e-4 * np.median(np.diag(gram)) + 1e-12
    return np.asarray(np.linalg.inv(gram + np.diag(ridge)), np.float32)
