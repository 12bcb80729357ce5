"""Writing a genome as text that a person can read and edit, and that `evoann train` takes."""

import textwrap
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from evoann.errors import EvoANNError
from evoann.families.sparse.network import BIAS, small_network, unit_source
from evoann.inspection.genomes import Genomes
from evoann.model.ensemble import Model
from evoann.model.genome import NUMERIC_GENES
from evoann.model.pretreatment import UNTREATED, Treatment
from evoann.runs import Run, RunOrFolder, open_run
from evoann.search.history import Evaluation
from evoann.search.space import RADIAL_STEPS, shape_of
from evoann.storage.files import write_bytes

HEADING = """\
# A genome of evoann: one network's inputs, structure and training. You may edit it.
# Train it with: evoann train DATA --target COL --genome FILE
"""
COMMENTS = {
    "kind": "dense, radial or sparse.",
    "inputs": "The columns that it reads, besides any [spectrum]. Without this key, it reads them all.",
    "coding": "standard, robust, minmax, raw, asinh (like logs), whiten, quadratic, pcaN, plsN or binsN.",
    "target_coding": "standard; or log, which a measured target takes if it is skewed and never negative.",
    "hidden": "The units in each hidden layer. [] is a linear model.",
    "activations": "For each layer: silu, relu, tanh or logistic. The last stands for any further layers.",
    "trainer": "adam, sgd, lm (Levenberg-Marquardt), gdx or cgf.",
    "epochs": "Passes over the rows. Those of any ancestors whose weights it inherited are counted in.",
    "batch_size": "Rows in each step of adam or sgd.",
    "learning_rate": "The size of those steps.",
    "weight_decay": "Draws all weights towards zero. For this and the next three, 0 is off.",
    "sparsity": "Draws whole inputs towards zero.",
    "dropout": "The share of hidden units that is left out at each step.",
    "noise": "Added to the coded inputs in training, as a deviation.",
    "shape": "Of the units: gauss, matern or laplace. linear has none, and is ridge regression.",
    "centres": "The most units.",
    "scale_spread": "How far the scales of the inputs may differ, as a deviation of their logs.",
    "steps": "In which those scales are learnt.",
    "spectrum": "Its first and last column, and its pretreatment.",
    "scatter": "none, snv or msc.",
    "derivative": "0, 1 or 2, by a Savitzky-Golay filter.",
    "window": "Of that filter: an odd number of points, or 0 for no filter.",
    "scaled": "false only centres the points.",
    "bands": "Which of up to 24 equal stretches are read, from 1. [] is all.",
    "unit": "A unit is the tanh, softplus, gauss or square of its weighted sum, or the product of its two links. "
    "It may read inputs, and the units above it. Training starts from these weights; give a new link 0.",
    "output": "One for each target or class; of two classes, for the second. Each is the weighted sum of its links.",
    "chosen_on": "Data chose this genome, so evoann train calls its score validation, unless you give --new-samples.",
}


def save_genome(run: RunOrFolder, genome: int | str, path: str | PathLike[str], overwrite: bool = False) -> Path:
    """`genome` is an id, "best", "small", or a row of the size objective's table."""
    if (path := Path(path).expanduser()).suffix.lower() != ".toml":
        raise EvoANNError(f"A genome file's name ends in .toml. Try --save {path.stem or 'genome'}.toml")
    if path.exists() and not overwrite:
        raise EvoANNError(f"{path} exists already. Give --save another name, or add --overwrite.")
    run = open_run(run)
    if small := run.small_name(genome):
        keys = _sparse(run, run.model(small))
    else:
        genomes = Genomes(run)
        keys = _layered(genomes, genomes.find(genome))
    simulated = "# It was chosen on simulated data.\n" * run.record.data.simulated
    write_bytes(path, (HEADING + simulated + _commented(keys | _origin(run))).encode())
    return path


def _layered(genomes: Genomes, found: Evaluation) -> dict[str, Any]:
    genome, data, line = found.genome, genomes.run.record.data, [found]
    while line[-1].inherited:
        line.append(genomes.history[line[-1].parents[0]])
    epochs, inputs = sum(each.genome.epochs for each in line), genome.inputs(data.features)
    spectrum = (
        data.spectrum if data.spectrum and data.spectrum.holds(np.array(inputs)).sum() == len(data.spectrum) else None
    )
    keys: dict[str, Any] = {
        "kind": "radial" if genome.is_radial else "dense",
        "inputs": [data.names[i] for i in inputs if not (spectrum and spectrum.holds(i))],
        "coding": genome.coding,
        "target_coding": genome.target_coding,
    }
    if genome.is_radial:
        held = [width for each in genomes.members(found.id) for width in each.network.layers]
        keys |= {
            "shape": shape_of(genome),
            "centres": max([1, *genome.hidden, *held]),
            "scale_spread": genome.scale_spread,
        }
        keys["steps"] = min(max(epochs, RADIAL_STEPS), 5 * RADIAL_STEPS)
    else:
        keys |= {gene: getattr(genome, gene) for gene in ("hidden", "activations", "trainer", *NUMERIC_GENES)}
        keys["epochs"] = epochs
    return keys | (_spectrum(genomes.run, genome.treatment) if spectrum else {})


def _sparse(run: Run, model: Model) -> dict[str, Any]:
    member = model.members[0]
    network, labels = small_network(model), member.coding.labels(model.schema)
    units = network.unit_names
    nodes: list[dict[str, Any]] = []
    for name, activation, links in zip(
        [*units, *network.output_names(model.outputs.labels)], network.activations, network.links, strict=True
    ):
        node: dict[str, Any] = {"name": name} | ({"activation": activation} if len(nodes) < len(units) else {})
        node |= {"bias": links[BIAS]} if BIAS in links else {}
        node["inputs"] = {labels[source]: weight for source, weight in links.items() if source > BIAS}
        node["units"] = {units[unit_source(source)]: weight for source, weight in links.items() if source < BIAS}
        nodes.append(node)
    keys = {"kind": "sparse", "target_coding": "log" if member.logarithm else "standard"}
    treatment = next(iter(model.treatments))
    spectrum = {} if treatment == UNTREATED else _spectrum(run, treatment)
    return keys | spectrum | {"unit": nodes[: len(units)], "output": nodes[len(units) :]}


def _spectrum(run: Run, treatment: Treatment) -> dict[str, Any]:
    names, spectrum = run.record.data.names, run.record.data.spectrum
    assert spectrum
    genes = treatment._asdict() | {"bands": [band + 1 for band in treatment.bands or ()]}
    return {"spectrum": {"first": names[spectrum.start], "last": names[spectrum.stop - 1], **genes}}


def _origin(run: Run) -> dict[str, Any]:
    """A run that only trained a genome chose nothing, and passes on what its file said."""
    if given := run.record.settings.genome:
        return {"chosen_on": given.chosen_on.model_dump()} if given.chosen_on else {}
    return {"chosen_on": {"run": str(run.folder)}}


def _commented(keys: dict[str, Any]) -> str:
    """Plain keys must come before the tables."""
    text = ""
    for name, value in keys.items():
        if name in ("unit", "output"):
            text += _comment(name) * bool(value) + "\n".join(f"[[{name}]]\n{_lines(node)}" for node in value)
        elif name == "spectrum":
            text += f"{_comment(name)}[{name}]\n" + "".join(
                _comment(key).lstrip() + _lines({key: each}) for key, each in value.items()
            )
        else:
            text += _comment(name) + (f"[{name}]\n{_lines(value)}" if name == "chosen_on" else _lines({name: value}))
    return text


def _comment(key: str) -> str:
    return "\n" + "".join(f"# {line}\n" for line in textwrap.wrap(COMMENTS.get(key, ""), 118))


def _lines(keys: dict[str, Any]) -> str:
    """A node's links are dotted keys, one to a line."""
    lines = []
    for name, value in keys.items():
        if isinstance(value, dict):
            lines += [f"{name}.{tomli_w.dumps({source: weight})}" for source, weight in value.items()]
        elif isinstance(value, list | tuple) and name != "inputs":
            items = (tomli_w.dumps({"_": each}).removeprefix("_ = ").strip() for each in value)
            lines.append(f"{name} = [{', '.join(items)}]\n")
        else:
            lines.append(tomli_w.dumps({name: value}))
    return "".join(lines)
