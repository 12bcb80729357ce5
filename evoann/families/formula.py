"""A small network or a quadratic as equations, in its inputs' own names and units."""

import math
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np

from evoann.errors import EvoANNError
from evoann.families.sparse.network import (
    BIAS,
    PRODUCT,
    FirstClass,
    SparseNetwork,
    is_small,
    small_network,
    unit_source,
)
from evoann.model.coding import GAP, Coding, Products
from evoann.model.derived import Operation, spelled
from evoann.model.ensemble import Member, Model
from evoann.model.logarithm import Logarithm
from evoann.model.pretreatment import WRITTEN_SCATTERS, Pretreatment
from evoann.model.scaling import Asinh, Fill, Scale
from evoann.model.surface import in_real_units, is_quadratic
from evoann.wording import in_prose

WRITTEN_STEPS = (Fill, Asinh, Scale, SparseNetwork, FirstClass, Logarithm)
PRINTED_TOLERANCE = 1e-5  # how far a quadratic's printed coefficient may move it, in deviations of the target
DEFINITIONS = {
    "hold": "hold(z, a) is z, kept between -a and a.",
    "softplus": "softplus(z) is ln(1 + exp(z)).",
    "sd": "sd is the standard deviation, with n and not n - 1 below the line.",
}


class Equation(NamedTuple):
    symbol: str
    expression: str
    output: int | None = None  # the class or target that it gives, if it is a result


class Notation:
    """Plain text. A spreadsheet overrides how things are named and written."""

    functions: Mapping[str, str] = {
        "linear": "{}",
        "tanh": "tanh({})",
        "softplus": "softplus({})",
        "gauss": "exp(-(({})^2))",  # a spreadsheet would take -(z)^2 for (-z)^2
        "square": "({})^2",
        "asinh": "asinh({})",
        "sinh": "sinh({})",
        "exp": "exp({})",
        "hold": "hold({0}, {1})",
        "max": "max({0}, {1})",
        "min": "min({0}, {1})",
        "mean": "mean({})",
        "sd": "sd({})",
    }

    def __init__(self, model: Model) -> None:
        self.model = model
        self.derived = model.members[0].coding.expressions

    def call(self, function: str, *arguments: str) -> str:
        return self.functions[function].format(*arguments)

    def symbol(self, name: str) -> str:
        """How a later equation refers to an earlier one."""
        return name

    def number(self, input: int, fill: float, floor: float) -> str:
        return self.name(input)

    def name(self, input: int) -> str:
        if input in self.derived:
            return f"d{list(self.derived).index(input) + 1}"
        return f"[{self.model.schema.names[input]}]"

    def calculated(self, expression: Operation, low: float, high: float) -> str:
        """A derived input."""
        return self.between(spelled(expression, self.name), low, high)

    def between(self, value: str, low: float, high: float) -> str:
        return self.call("min", self.call("max", value, written(low)), written(high))

    def factor(self, value: str, low: float, high: float) -> str:
        """Of a quadratic. The model holds it within limits that are far outside the design, so text leaves them out."""
        return value

    def coefficient(self, value: float, tolerance: float) -> float:
        return round(value, -math.floor(math.log10(tolerance))) if tolerance else value

    def points(self, first: int, last: int) -> str:
        """A stretch of a spectrum."""
        return f"{self.name(first)} to {self.name(last)}"

    def point(self, input: int) -> str:
        return self.name(input)

    def filtered(self, points: str, weights: np.ndarray) -> str:
        return f"filter({points})"

    def flag(self, input: int, level: int) -> str:
        levels = None if input in self.derived else self.model.schema.levels[input]
        gap = "blank or new" if levels else "blank"
        what = gap if level == GAP else repr(levels[level] if levels else level)
        return f"1 if {self.name(input)} is {what}, else 0"

    def softmax(self, scores: list[str], own: int) -> str:
        return f"exp({scores[own]}) / ({' + '.join(f'exp({each})' for each in scores)})"


def written(number: float) -> str:
    """With all the digits that a spreadsheet keeps."""
    return f"{number:.14g}"


def has_formula(model: Model) -> bool:
    return is_small(model) or is_quadratic(model)


def equations(notation: Notation) -> list[Equation]:
    """In the order of their use."""
    return _of_quadratic(notation) if is_quadratic(notation.model) else _of_small_network(notation)


def _of_quadratic(notation: Notation) -> list[Equation]:
    model = notation.model
    coding, outputs = model.members[0].coding, model.outputs
    scale, products = coding.scale, coding.expansion
    assert isinstance(products, Products)
    half_ranges = np.divide(1, scale.gain, out=np.zeros_like(scale.gain), where=scale.gain > 0)
    factors = []
    for at, input in enumerate(coding.numeric.tolist()):
        value = notation.number(input, coding.fill.gap[at], coding.fill.non_detect[at])
        reach = scale.limit * half_ranges[at]
        factors.append(notation.factor(value, scale.center[at] - reach, scale.center[at] + reach))
    pairs = zip(products.first, products.second, strict=True)
    found = [Equation(f"x{number}", flag) for number, flag in enumerate(_flags(coding, notation), 1)]
    terms = [
        *factors,
        *(f"{factors[i]}^2" if i == j else f"{factors[i]} * {factors[j]}" for i, j in pairs),
        *(notation.symbol(each.symbol) for each in found),
        "",
    ]
    largest = np.maximum(np.abs(scale.center) + half_ranges, 1e-100)
    sizes = np.r_[products.apply(largest[None])[0], np.ones(len(found) + 1)]
    for i, coefficients in enumerate(in_real_units(model).T):
        tolerances = PRINTED_TOLERANCE * outputs.scale[i] / sizes
        weighted = list(zip(map(notation.coefficient, coefficients, tolerances), terms, strict=True))
        found.append(_target(i, _sum([weighted[-1], *weighted[:-1]]), notation))
    return found


def _of_small_network(notation: Notation) -> list[Equation]:
    model = notation.model
    member, network = model.members[0], small_network(model)
    _refuse_other_steps(member)
    symbols = {column: f"x{column + 1}" for column in network.columns}
    symbols |= {unit_source(unit): name for unit, name in enumerate(network.unit_names)}
    found = _scatter(member.coding.pretreatment, notation) + _derived(member.coding, notation)
    found += [Equation(symbols[column], each) for column, each in enumerate(_coded_columns(member.coding, notation))]
    references = {source: notation.symbol(symbol) for source, symbol in symbols.items()} | {BIAS: ""}
    count = len(network.activations) - network.n_units
    sums = ["s"] if count == 1 else [f"s{number + 1}" for number in range(count)]
    for name, activation, links in zip([*network.unit_names, *sums], network.activations, network.links, strict=True):
        terms = [(weight, references[source]) for source, weight in sorted(links.items(), key=_reading_order)]
        if activation == PRODUCT:
            expression = " * ".join(f"({_sum([(1, factor), (weight, '')])})" for weight, factor in terms)
        else:
            expression = notation.call(activation, _sum(terms))
        found.append(Equation(name, expression))
    return found + _results(member, notation, [notation.symbol(name) for name in sums])


def _refuse_other_steps(member: Member) -> None:
    """A formula is worded for a reader, step by step. One that has no wording must not be left out."""
    unknown = [step.kind for step in (*member.coding.steps, *member.steps) if type(step) not in WRITTEN_STEPS]
    if member.coding.scale.soft:
        unknown.append("soft clipping")
    if member.coding.pretreatment and member.coding.pretreatment.treatment.scatter not in WRITTEN_SCATTERS:
        unknown.append(member.coding.pretreatment.treatment.scatter)
    if unknown:
        raise EvoANNError(f"A formula cannot hold the step {unknown[0]}. Export this model as python or onnx.")


def formula(model: Model, measured_in: Mapping[str, str] | None = None, notes: bool = True) -> str:
    """The equations; with `notes`, also what stands in for a blank. `measured_in` gives the columns' units."""
    notation = Notation(model)
    text = "\n".join(f"{each.symbol} = {each.expression}" for each in equations(notation))
    coding, units = model.members[0].coding, measured_in or {}
    names = list(compress(model.schema.names, model.support_ & ~model.schema.categorical))
    said = [words for function, words in DEFINITIONS.items() if f"{function}(" in text]
    if coding.pretreatment and len(coding.pretreatment.filter):
        said += _filter_words(coding.pretreatment, notes)
    if dates := [f"[{name}]" for name in model.inputs if name in model.schema.dates]:
        said.append(f"A date counts as its day number in a spreadsheet: {'; '.join(dates)}.")
    if known := [f"[{name}] in {units[name]}" for name in (*names, *model.outputs.names) if name in units]:
        said.append(f"Units: {'; '.join(known)}.")
    if percents := [name for name in names if name in model.schema.one_percent]:
        said.append(f"8% counts as {written(8 * model.schema.one_percent[percents[0]])}.")
    if notes and model.schema.gap_codes:
        said.append(f"These count as a blank: {'; '.join(model.schema.gap_codes)}.")
    if notes and notation.derived:
        derived = in_prose(list(map(notation.name, notation.derived)))
        said.append(f"A blank, a non-detect or a zero divisor in {derived} makes that a blank.")
    ordinary = [at for at, input in enumerate(coding.numeric) if not _is_treated(input, coding)]
    if notes and ordinary:
        for words, values in (("A blank", coding.fill.gap), ("A non-detect", coding.fill.non_detect)):
            stand_ins = "; ".join(f"{notation.name(coding.numeric[at])} {written(values[at])}" for at in ordinary)
            said.append(f"{words} counts as: {stand_ins}.")
    return "\n".join([text, "", *said]) if said else text


def _filter_words(pretreatment: Pretreatment, in_full: bool) -> list[str]:
    words = f"filter is Savitzky-Golay's, {pretreatment.treatment._replace(scatter='none', bands=None).words}."
    if not in_full:
        return [words]
    weights = ", ".join(map(written, pretreatment.filter))
    said = [f"{words} It is the sum of those points times, in turn: {weights}."]
    if pretreatment.spectrum.holes:
        said.append("A stretch with fewer points than that repeats its last one.")
    return said


def _is_treated(input: int, coding: Coding) -> bool:
    return bool(coding.pretreatment and coding.pretreatment.spectrum.holds(input))


def _reading_order(link: tuple[int, float]) -> tuple[bool, bool, int]:
    """The bias, the inputs, and then the units."""
    return link[0] != BIAS, link[0] < 0, abs(link[0])


def _sum(terms: Iterable[tuple[float, str]]) -> str:
    """Of weights times symbols. An empty symbol is 1."""
    text = ""
    for weight, symbol in terms:
        if not weight:
            continue
        term = written(abs(weight))
        if symbol:
            term = symbol if abs(weight) == 1 else f"{term} * {symbol}"
        if text:
            text += f" - {term}" if weight < 0 else f" + {term}"
        else:
            text = f"-{term}" if weight < 0 else term
    return text or "0"


def _scatter(pretreatment: Pretreatment | None, notation: Notation) -> list[Equation]:
    """The two numbers of SNV."""
    if not pretreatment or pretreatment.treatment.scatter == "none":
        return []
    whole = notation.points(pretreatment.spectrum.start, pretreatment.spectrum.stop - 1)
    mean = [] if pretreatment.treatment.derivative else [Equation("m", notation.call("mean", whole))]
    return [*mean, Equation("d", notation.call("sd", whole))]


def _derived(coding: Coding, notation: Notation) -> list[Equation]:
    if not coding.derived:
        return []
    step = coding.derived
    return [
        Equation(notation.name(input), notation.calculated(expression, low, high))
        for input, (expression, low, high) in enumerate(
            zip(step.expressions, step.lowest, step.highest, strict=True), step.first
        )
        if input in coding.expressions
    ]


def _treated_point(input: int, pretreatment: Pretreatment, notation: Notation) -> str:
    value, spectrum, treatment = notation.point(input), pretreatment.spectrum, pretreatment.treatment
    if treatment.window:
        (window,) = spectrum.start + spectrum.windows(np.array([input - spectrum.start]), treatment.window)
        weights = np.bincount(window - window[0], pretreatment.filter)  # a short stretch repeats its last point
        value = notation.filtered(notation.points(window[0], window[-1]), weights)
    if treatment.scatter == "none":
        return value
    centred = value if treatment.derivative else f"({value} - {notation.symbol('m')})"  # a derivative has no offset
    return f"{centred} / {notation.symbol('d')}"


def _coded_columns(coding: Coding, notation: Notation) -> list[str]:
    fill, knee, scale, columns = coding.fill, coding.asinh.knee, coding.scale, []
    for at, input in enumerate(coding.numeric.tolist()):
        if coding.pretreatment and _is_treated(input, coding):
            value = _treated_point(input, coding.pretreatment, notation)
        else:
            value = notation.number(input, fill.gap[at], fill.non_detect[at])
        if knee[at]:
            value = notation.call("asinh", f"{value} / {written(knee[at])}")
        centred = _sum([(1, value), (-float(scale.center[at]), "")])
        scaled = f"({centred}) / {written(1 / scale.gain[at])}" if scale.gain[at] else "0"
        columns.append(notation.call("hold", scaled, written(scale.limit)))
    return columns + _flags(coding, notation)


def _flags(coding: Coding, notation: Notation) -> list[str]:
    return list(map(notation.flag, coding.flags.input.tolist(), coding.flags.level.tolist()))


def _results(member: Member, notation: Notation, sums: list[str]) -> list[Equation]:
    outputs, logarithm = notation.model.outputs, member.logarithm
    if outputs.needed < outputs.count:
        return [Equation(f"P({outputs.labels[1]})", f"1 / (1 + {notation.call('exp', f'-{sums[0]}')})", 1)]
    if outputs.classes is not None:
        return [Equation(f"P({label})", notation.softmax(sums, i), i) for i, label in enumerate(outputs.labels)]
    results = []
    for i, value in enumerate(sums):
        center, scale = outputs.center[i], outputs.scale[i]
        if logarithm:
            logs = _sum([(float(logarithm.center[i]), ""), (float(logarithm.scale[i]), value)])
            value = notation.call("sinh", notation.call("hold", logs, written(logarithm.ceiling[i])))
            base = center + scale * float(logarithm.offset[i])
            center = 0 if np.isclose(base, 0, atol=1e-12 * abs(center)) else base
            scale = scale * float(logarithm.gain[i])
        results.append(_target(i, _sum([(center, ""), (scale, value)]), notation))
    return results


def _target(output: int, value: str, notation: Notation) -> Equation:
    outputs = notation.model.outputs
    floored = notation.call("max", "0", value) if outputs.floor[output] == 0 else value
    return Equation(f"[{outputs.names[output]}]", floored, output)
