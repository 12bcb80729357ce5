"""A small network as equations, in its inputs' own names and units."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from evoann.model.ensemble import Model
from evoann.model.members import SparseMember
from evoann.model.pretreatment import Pretreatment
from evoann.model.sparse import BIAS, PRODUCT, unit_source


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
        "gauss": "exp(-({})^2)",
        "square": "({})^2",
        "asinh": "asinh({})",
        "sinh": "sinh({})",
        "exp": "exp({})",
        "hold": "hold({0}, {1})",
        "max": "max({0}, {1})",
        "mean": "mean({})",
        "sd": "sd({})",
    }

    def __init__(self, model: Model) -> None:
        self.model = model

    def call(self, function: str, *arguments: str) -> str:
        return self.functions[function].format(*arguments)

    def symbol(self, name: str) -> str:
        """How a later equation refers to an earlier one."""
        return name

    def number(self, input: int, fill: float, floor: float) -> str:
        return f"[{self.model.schema.names[input]}]"

    def points(self, first: int, last: int) -> str:
        """A stretch of a spectrum."""
        return f"[{self.model.schema.names[first]}] to [{self.model.schema.names[last]}]"

    def point(self, input: int) -> str:
        return f"[{self.model.schema.names[input]}]"

    def filtered(self, points: str, weights: np.ndarray) -> str:
        return f"filter({points})"

    def flag(self, input: int, level: int) -> str:
        name, levels = self.model.schema.names[input], self.model.schema.levels[input]
        what = repr(levels[level]) if levels and level >= 0 else "blank or new" if levels else "blank"
        return f"1 if [{name}] is {what}, else 0"

    def softmax(self, scores: list[str], own: int) -> str:
        return f"exp({scores[own]}) / ({' + '.join(f'exp({each})' for each in scores)})"


def written(number: float) -> str:
    """The model's numbers are round, so this loses nothing."""
    return f"{number:.14g}"


def equations(notation: Notation) -> list[Equation]:
    """In the order of their use."""
    member = notation.model.sparse
    assert member
    network, units = member.network, member.network.n_units
    symbols = {BIAS: ""} | {column: f"x{column + 1}" for column in network.columns}
    symbols |= {unit_source(unit): name for unit, name in enumerate(network.unit_names)}
    found = _scatter(member.coding.pretreatment, notation)
    found += [Equation(symbols[column], each) for column, each in enumerate(_coded_columns(member, notation))]
    sums = []
    for node, (activation, links) in enumerate(zip(network.activations, network.links, strict=True)):
        terms = [
            (weight, "" if at == BIAS else notation.symbol(symbols[at]))
            for at, weight in sorted(links.items(), key=_reading_order)
        ]
        if activation == PRODUCT:
            expression = " * ".join(f"({_sum([(1, factor), (weight, '')])})" for weight, factor in terms)
        else:
            expression = notation.call(activation, _sum(terms))
        if node < units:
            found.append(Equation(symbols[unit_source(node)], expression))
        else:
            sums.append(expression)
    names = ["s"] if len(sums) == 1 else [f"s{number + 1}" for number in range(len(sums))]
    found += [Equation(name, each) for name, each in zip(names, sums, strict=True)]
    return found + _results(member, notation, [notation.symbol(name) for name in names])


def formula(model: Model, measured_in: Mapping[str, str] | None = None, notes: bool = True) -> str:
    """The equations; with `notes`, also what stands in for a blank. `measured_in` gives the columns' units."""
    member, units = model.sparse, measured_in or {}
    assert member
    lines = [f"{each.symbol} = {each.expression}" for each in equations(Notation(model))]
    coding, names, text = member.coding, model.schema.names, "\n".join(lines)
    said = ["hold(z, a) is z, kept between -a and a."] * ("hold(" in text)
    said += ["softplus(z) is ln(1 + exp(z))."] * ("softplus(" in text)
    said += ["sd is the standard deviation, with n and not n - 1 below the line."] * ("sd(" in text)
    if (pretreatment := coding.pretreatment) and len(pretreatment.filter):
        what = pretreatment.treatment._replace(scatter="none", bands=None).words
        weights = f" It is the sum of those points times, in turn: {', '.join(map(written, pretreatment.filter))}."
        said.append(f"filter is Savitzky-Golay's, {what}.{weights * notes}")
        if pretreatment.spectrum.holes and notes:
            said.append("A stretch with fewer points than that repeats its last one.")
    if dates := [f"[{name}]" for name in model.inputs if name in model.schema.dates]:
        said.append(f"A date counts as its day number in a spreadsheet: {'; '.join(dates)}.")
    ordinary = np.flatnonzero(~pretreatment.spectrum.holds(coding.numeric) if pretreatment else coding.numeric >= 0)
    if known := [
        f"[{name}] in {units[name]}"
        for name in (*(names[i] for i in coding.numeric), *model.outputs.names)
        if name in units
    ]:
        said.append(f"Units: {'; '.join(known)}.")
    for words, values in (("A blank", coding.fill), ("A non-detect", coding.floor)):
        stand_ins = (f"[{names[coding.numeric[at]]}] {written(values[at])}" for at in ordinary)
        said += [f"{words} counts as: {'; '.join(stand_ins)}."] * (notes and len(ordinary) > 0)
    return "\n".join([*lines, *(["", *said] if said else [])])


def _reading_order(link: tuple[int, float]) -> tuple[bool, bool, int]:
    """The bias, the inputs, and then the units."""
    return link[0] != BIAS, link[0] < 0, abs(link[0])


def _sum(terms: Iterable[tuple[float, str]]) -> str:
    """Of weights times symbols. An empty symbol is 1."""
    text = ""
    for weight, symbol in terms:
        if weight:
            term = " * ".join(filter(None, ["" if abs(weight) == 1 and symbol else written(abs(weight)), symbol]))
            text += f" {'-' if weight < 0 else '+'} {term}" if text else "-" * (weight < 0) + term
    return text or "0"


def _scatter(pretreatment: Pretreatment | None, notation: Notation) -> list[Equation]:
    """The two numbers of SNV."""
    if not pretreatment or pretreatment.treatment.scatter == "none":
        return []
    whole = notation.points(pretreatment.spectrum.start, pretreatment.spectrum.stop - 1)
    mean = [] if pretreatment.treatment.derivative else [Equation("m", notation.call("mean", whole))]
    return [*mean, Equation("d", notation.call("sd", whole))]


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


def _coded_columns(member: SparseMember, notation: Notation) -> list[str]:
    coding, columns = member.coding, []
    for at, input in enumerate(coding.numeric.tolist()):
        if coding.pretreatment and coding.pretreatment.spectrum.holds(input):
            value = _treated_point(input, coding.pretreatment, notation)
        else:
            value = notation.number(input, coding.fill[at], coding.floor[at])
        value = notation.call("asinh", f"{value} / {written(coding.knee[at])}") if coding.knee[at] else value
        centred = _sum([(1, value), (-float(coding.center[at]), "")])
        scaled = f"({centred}) / {written(1 / coding.gain[at])}" if coding.gain[at] else "0"
        columns.append(notation.call("hold", scaled, written(coding.limit)))
    return columns + [
        notation.flag(*pair) for pair in zip(coding.flag_input.tolist(), coding.flag_level.tolist(), strict=True)
    ]


def _results(member: SparseMember, notation: Notation, sums: list[str]) -> list[Equation]:
    outputs, logarithm = notation.model.outputs, member.logarithm
    if member.two_classes:
        return [Equation(f"P({outputs.labels[1]})", f"1 / (1 + {notation.call('exp', f'-{sums[0]}')})", 1)]
    if outputs.classes is not None:
        return [Equation(f"P({label})", notation.softmax(sums, i), i) for i, label in enumerate(outputs.labels)]
    results = []
    for i, (name, value) in enumerate(zip(outputs.names, sums, strict=True)):
        center, scale = outputs.center[i], outputs.scale[i]
        if logarithm:
            logs = _sum([(float(logarithm.center[i]), ""), (float(logarithm.scale[i]), value)])
            value = notation.call("sinh", notation.call("hold", logs, written(logarithm.ceiling[i])))
            base = center + scale * float(logarithm.offset[i])
            center, scale = (
                0 if np.isclose(base, 0, atol=1e-12 * abs(center)) else base,
                scale * float(logarithm.gain[i]),
            )
        value = _sum([(center, ""), (scale, value)])
        results.append(Equation(f"[{name}]", notation.call("max", "0", value) if outputs.floor[i] == 0 else value, i))
    return results
