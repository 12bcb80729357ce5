"""Opening runs of formats 1 and 2. Each function turns what a file held then into what it would hold today."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np

from evoann.storage.files import Arrays

Plain = dict[str, Any]


def model(facts: Plain, arrays: Arrays) -> Plain:
    owned: dict[str, Arrays] = defaultdict(dict)
    for key, array in arrays.items():
        owner, _, name = key.partition(".")
        owned[owner][name] = array
    codings = [_coding(each, owned[f"coding{number}"]) for number, each in enumerate(facts["codings"])]
    members = [
        each | {"coding": codings[each["coding"]], "steps": _steps(each, owned[f"member{number}"])}
        for number, each in enumerate(facts["members"])
    ]
    return facts | {"members": members}


def _coding(facts: Plain, arrays: Arrays) -> Plain:
    pretreatment, expansion = facts.get("pretreatment"), None
    if pretreatment:
        pretreatment = {
            "spectrum": pretreatment,
            "treatment": [pretreatment[gene] for gene in ("scatter", "derivative", "window", "scaled", "bands")],
            "reference": arrays["reference"],
            "floor": arrays["spectrum_floor"],
            "filter": arrays["filter"],
        }
    if arrays["projection"].size:
        expansion = {"kind": "Components", "projection": arrays["projection"]}
    elif arrays["bin_source"].size:
        expansion = {"kind": "Bins"} | {name: arrays[f"bin_{name}"] for name in ("source", "middle", "slope")}
    elif facts["name"] == "quadratic" and arrays["numeric"].size:
        first, second = np.triu_indices(len(arrays["numeric"]))
        expansion = {"kind": "Products", "first": first, "second": second}
    return {
        "name": facts["name"],
        "numeric": arrays["numeric"],
        "pretreatment": pretreatment,
        "fill": {"gap": arrays["fill"], "non_detect": arrays["floor"]},
        "asinh": arrays,
        "scale": facts | arrays,
        "expansion": expansion,
        "flags": {"input": arrays["flag_input"], "level": arrays["flag_level"]},
    }


def _steps(member: Plain, arrays: Arrays) -> list[Plain]:
    steps: list[Plain]
    if "network" in member:
        steps = [{"kind": "SparseNetwork", **member["network"]}]
    elif "shape" in member:
        steps = [{"kind": "RadialNetwork", "shape": member["shape"], **arrays}]
    else:
        steps = [{"kind": "DenseNetwork", **member, "weights": _layers(arrays[""], member["units"])}]
    if member.get("two_classes"):
        steps.append({"kind": "FirstClass"})
    if "ceiling" in arrays:
        steps.append({"kind": "Logarithm", **arrays})
    return steps


def _layers(flat: np.ndarray, units: list[int]) -> list[np.ndarray]:
    """The first layer's inputs follow from the weights that the later ones leave."""
    later = [count * (below + 1) for below, count in pairwise(units)]
    parts = np.split(flat, np.cumsum([len(flat) - sum(later), *later])[:-1])
    return [part.reshape(count, -1) for part, count in zip(parts, units, strict=True)]
