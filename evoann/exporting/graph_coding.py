"""A coding as ONNX nodes."""

import numpy as np

from evoann.exporting.graph_builder import Graph
from evoann.model.coding import Coding
from evoann.model.pretreatment import GAP_WINDOW, Pretreatment


def coded_columns(graph: Graph, coding: Coding, values: str, position: np.ndarray) -> str:
    parts = []
    if len(coding.numeric):
        z = _scale(graph, coding, _numbers(graph, coding, values, position))
        parts.append(graph("MatMul", z, coding.projection) if coding.projection.size else z)
        if len(coding.bin_source):
            bins = graph("Mul", graph("Sub", graph.columns(z, coding.bin_source), coding.bin_middle), coding.bin_slope)
            parts.append(graph("Clip", bins, -1.0, 1.0))
        if len(coding.pairs[0]):
            parts.append(graph("Mul", *(graph.columns(z, factors) for factors in coding.pairs)))
    if len(coding.flag_input):
        flagged, for_gaps = graph.columns(values, position[coding.flag_input]), coding.flag_level < 0
        equal = graph("Equal", flagged, np.where(for_gaps, np.nan, coding.flag_level))
        parts.append(graph.double(graph("Or", equal, graph("And", graph("IsNaN", flagged), for_gaps))))
    return graph("Concat", *parts, axis=1)


def _numbers(graph: Graph, coding: Coding, values: str, position: np.ndarray) -> str:
    """The coding's numeric inputs, with a spectrum's points pretreated."""
    if not (pretreatment := coding.pretreatment):
        return graph.columns(values, position[coding.numeric])
    spectrum, numeric = pretreatment.spectrum, coding.numeric
    spectra = _without_gaps(graph, pretreatment, graph.columns(values, position[spectrum.columns]))
    if (scatter := pretreatment.treatment.scatter) != "none":
        spectra = graph("Sub", spectra, graph("ReduceMean", spectra, axes=[1]))
        if scatter == "snv":
            divisors = graph("Sqrt", graph("ReduceMean", graph("Mul", spectra, spectra), axes=[1]))
        else:
            divisors = graph("MatMul", spectra, pretreatment.slope_weights[:, None])
        spectra = graph("Div", spectra, graph("Add", divisors, graph.double(graph("Equal", divisors, 0.0))))
    weights = pretreatment.filter if len(pretreatment.filter) else np.ones(1)
    windows = spectrum.windows(numeric[spectrum.holds(numeric)] - spectrum.start, len(weights))
    points = _filtered(graph, spectra, weights, windows)
    before, after = (
        [graph.columns(values, position[numeric[side]])] if side.any() else []
        for side in (numeric < spectrum.start, numeric >= spectrum.stop)
    )
    return graph("Concat", *before, points, *after, axis=1)


def _without_gaps(graph: Graph, pretreatment: Pretreatment, spectra: str) -> str:
    length = len(pretreatment.spectrum)
    spectra = graph("Where", graph("Equal", spectra, -np.inf), pretreatment.floor, spectra)
    is_gap = graph("IsNaN", spectra)
    both = (
        graph("Where", is_gap, 0.0, graph("Sub", spectra, pretreatment.reference)),
        graph.double(graph("Not", is_gap)),
    )
    total, count = (graph("MatMul", each, np.ones((length, 1))) for each in both)
    windows = pretreatment.spectrum.windows(np.arange(length), GAP_WINDOW)
    sums, counts = (_filtered(graph, each, np.ones(GAP_WINDOW), windows) for each in both)
    near, overall = graph("Div", sums, graph("Max", counts, 1.0)), graph("Div", total, graph("Max", count, 1.0))
    offsets = graph("Where", graph("Greater", counts, 0.0), near, overall)
    return graph("Where", is_gap, graph("Add", offsets, pretreatment.reference), spectra)


def _filtered(graph: Graph, spectra: str, weights: np.ndarray, windows: np.ndarray) -> str:
    return graph("Squeeze", graph("MatMul", graph.columns(spectra, windows), weights[:, None]), np.array([2]))


def _scale(graph: Graph, coding: Coding, z: str) -> str:
    z = graph("Where", graph("IsNaN", z), coding.fill, graph("Where", graph("Equal", z, -np.inf), coding.floor, z))
    if (bent := coding.knee > 0).any():
        z = graph("Where", bent, _asinh(graph, graph("Div", z, np.where(bent, coding.knee, 1))), z)
    z = graph("Clip", graph("Mul", graph("Sub", z, coding.center), coding.gain), -coding.limit, coding.limit)
    if coding.soft:
        z = graph("Div", z, graph("Sqrt", graph("Add", graph("Div", graph("Mul", z, z), coding.soft**2), 1.0)))
    return z


def _asinh(graph: Graph, x: str) -> str:
    """onnxruntime has Asinh for float32 only."""
    size = graph("Min", graph("Abs", x), 1e150)
    root = graph("Sqrt", graph("Add", graph("Mul", size, size), 1.0))
    return graph("Mul", graph("Sign", x), graph("Log", graph("Add", size, root)))
