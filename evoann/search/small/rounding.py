"""From an evolved network to a model whose numbers are short enough to write down."""

from dataclasses import replace

import numpy as np

from evoann.families.sparse.network import FirstClass, SparseNetwork, small_network
from evoann.model.ensemble import Member, Model
from evoann.model.logarithm import Logarithm
from evoann.model.scaling import Asinh
from evoann.model.steps import Step
from evoann.search.small.teacher import Teacher

MIN_DIGITS, MAX_DIGITS = 3, 9
TOLERANCE = 0.003  # how far rounding may move the predictions: in probability, or in deviations of the target
CHECKED_ROWS = 200


def as_model(id: int, network: SparseNetwork, teacher: Teacher) -> Model:
    """Its numbers are rounded as far as does no harm, so that its formula is the model itself."""
    problem, place = teacher.problem, {column: at for at, column in enumerate(network.columns)}
    network_alone = replace(network, sources=tuple(place.get(source, source) for source in network.sources))
    steps: list[Step] = [network_alone]
    if problem.outputs.needed < problem.outputs.count:
        steps.append(FirstClass())
    if teacher.logarithm:
        steps.append(teacher.logarithm)
    member = Member(id, 1.0, teacher.coding.only(np.array(network.columns, int)), tuple(steps))
    exact = Model(problem.schema, problem.outputs, (member,))
    values = teacher.values(CHECKED_ROWS)
    wanted = exact.evaluate(values)
    allowed = TOLERANCE * np.array(problem.outputs.scale or 1)
    for digits in range(MIN_DIGITS, MAX_DIGITS):
        model = _rounded_model(exact, member, digits)
        if (np.sqrt(np.mean((model.evaluate(values) - wanted) ** 2, axis=0)) <= allowed).all():
            break
    return model


def _rounded_model(model: Model, member: Member, digits: int) -> Model:
    def rounded(values: np.ndarray, beside: np.ndarray | None = None) -> np.ndarray:
        """To `digits` of themselves, or of the spread that they stand `beside`."""
        sizes = np.abs(values if beside is None else beside)
        places = digits - 1 - np.floor(np.log10(np.where(sizes > 0, sizes, 1))).astype(int)
        return np.array([round(value, place) for value, place in zip(values.tolist(), places.tolist(), strict=True)])

    coding, outputs, logarithm = member.coding, model.outputs, member.logarithm
    varies = coding.scale.gain > 0
    spread = 1 / np.where(varies, coding.scale.gain, 1)
    scaling = replace(coding.scale, center=rounded(coding.scale.center, spread), gain=varies / rounded(spread))
    coding = replace(coding, asinh=Asinh(rounded(coding.asinh.knee)), scale=scaling)
    if derived := coding.derived:
        derived = replace(derived, lowest=rounded(derived.lowest), highest=rounded(derived.highest))
        coding = replace(coding, derived=derived)
    if outputs.classes is None:
        old_scale = np.array(outputs.scale)
        center = rounded(np.array(outputs.center), old_scale)
        scale = rounded(old_scale)
        outputs = replace(outputs, center=tuple(center.tolist()), scale=tuple(scale.tolist()))
        if logarithm:  # its gain and offset are chosen to be round in the target's own units
            divisor = np.where(scale > 0, scale, 1)
            base = np.where(logarithm.offset != 0, 0, center)
            steps = rounded(logarithm.scale), rounded(logarithm.center, logarithm.scale), rounded(logarithm.ceiling)
            logarithm = Logarithm(*steps, rounded(logarithm.gain * old_scale) / divisor, (base - center) / divisor)
    network = small_network(model)
    last = (logarithm,) if logarithm else member.steps[1:]
    member = replace(member, coding=coding, steps=(network.with_weights(rounded(network.weights)), *last))
    return Model(model.schema, outputs, (member,))
