"""Sums by bins, compiled. The search for derived inputs takes them for thousands of expressions."""

from typing import Any

import numpy as np

from evoann.network.compiling import kernel


@kernel
def add_by_bin(values: Any, edges: Any, terms: Any, sums: Any) -> None:
    """Add the `terms` [rows, terms] into `sums` [expressions, edges + 1, terms].

    A row's bin is the number of `edges` [expressions, edges] that its value, in `values` [expressions, rows], is above.
    """
    rows = values.shape[1]
    bins = np.empty(rows, np.uint32)
    for expression in range(len(values)):
        own, own_sums = values[expression], sums[expression]
        bins[:] = 0
        for edge in edges[expression]:
            for row in range(rows):
                bins[row] += np.uint32(own[row] > edge)
        for row in range(rows):
            for term in range(terms.shape[1]):
                own_sums[bins[row], term] += terms[row, term]
