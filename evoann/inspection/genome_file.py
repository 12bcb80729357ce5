"""Writing a genome as text that a person can read and edit, and that `evoann train` takes."""

import textwrap
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from evoann.errors import EvoANNError
from evoann.families import FAMILIES
from evoann.families.genome import Genome
from evoann.families.sparse.network import BIAS, small_network, unit_source
from evoann.inspection.genomes import Genomes
from evoann.model.derived import Operation, needs_only
from evoann.model.ensemble import Model
from evoann.model.pretreatment import UNTREATED, Treatment
from evoann.runs import Run, RunOrFolder, open_run
from evoann.search.genome_file import named
from evoann.search.history import Evaluation
from evoann.storage.files import write_bytes

HEADING = """\
# A genome of evoann: one network's inputs, structure and training. You may edit it.
# Train it with: evoann train DATA --target COL --genome FILE
"""
COMMENTS = {
    "kind": f"{', '.join(FAMILIES)} or sparse.",
    "inputs": "The columns that it reads, besides any [spectrum]. Without this key, it reads them all.",
    "derived": 'Further inputs, each joining two parts by + - * or /, such as [["Ca", "+", "Mg"], "/", "K"].',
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
    path = Path(path).expanduser()
    if path.suffix.lower() != ".toml":
        raise EvoANNError(f"A genome file's name ends in .toml. Try --save {path.stem or 'genome'}.toml")
    if path.exists() and not overwrite:
        raise EvoANNError(f"{path} exists already. Give --save another name, or add --overwrite.")
    run = open_run(run)
    if small := run.small_name(genome):
        keys = _sparse(run, run.model(small))
    else:
        genomes = Genomes(run)
        keys = _of_family(genomes, genomes.find(genome))
    simulated = "# It was chosen on simulated data.\n" if run.record.data.simulated else ""
    write_bytes(path, (HEADING + simulated + _commented(keys | _origin(run))).encode())
    return path


def _of_family(genomes: Genomes, found: Evaluation) -> dict[str, Any]:
    line = [found]
    while line[-1].inherited:
        line.append(genomes.history[line[-1].parents[0]])
    networks = [each.network for each in genomes.members(found.id)]
    genome = found.genome.standalone([each.genome for each in line[1:]], networks)
    data = genomes.run.record.data
    inputs = np.array(genome.inputs(data.features))
    derived = _derived([each for each in genome.derived if needs_only(each, inputs)], data.names)
    spectrum = {}
    if data.spectrum and data.spectrum.holds(inputs).sum() == len(data.spectrum):
        inputs = inputs[~data.spectrum.holds(inputs)]
        spectrum = _spectrum(genomes.run, genome.treatment)
    genes = {name: getattr(genome, name) for name in genome.declared()}
    return {"kind": genome.kind, "inputs": [data.names[i] for i in inputs]} | derived | genes | spectrum


def _sparse(run: Run, model: Model) -> dict[str, Any]:
    member = model.members[0]
    network = small_network(model)
    labels = member.coding.labels(model.schema)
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
    return (
        keys
        | _derived(model.expressions, model.schema.names)
        | spectrum
        | {"unit": nodes[: len(units)], "output": nodes[len(units) :]}
    )


def _derived(expressions: Sequence[Operation], names: Sequence[str]) -> dict[str, Any]:
    return {"derived": [named(each, names) for each in expressions]} if expressions else {}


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
    family = FAMILIES.get(keys["kind"], Genome)
    comments = COMMENTS | {name: each.comment for name, each in family.declared().items()}
    text = ""
    for name, value in keys.items():
        if name in ("unit", "output"):
            text += (_comment(comments[name]) if value else "") + "\n".join(
                f"[[{name}]]\n{_lines(node)}" for node in value
            )
        elif name == "spectrum":
            text += f"{_comment(comments[name])}[{name}]\n" + "".join(
                _comment(comments.get(key, "")).lstrip() + _lines({key: each}) for key, each in value.items()
            )
        else:
            text += _comment(comments[name]) + (
                f"[{name}]\n{_lines(value)}" if name == "chosen_on" else _lines({name: value})
            )
    return text


def _comment(words: str) -> str:
    return "\n" + "".join(f"# {line}\n" for line in textwrap.wrap(words, 118))


def _lines(keys: dict[str, Any]) -> str:
    """A node's links are dotted keys, one to a line."""
    lines = []
    for name, value in keys.items():
        if isinstance(value, dict):
            lines += [f"{name}.{tomli_w.dumps({source: weight})}" for source, weight in value.items()]
        elif isinstance(value, list | tuple) and name != "inputs":
            lines.append(f"{name} = {_inline(value)}\n")
        else:
            lines.append(tomli_w.dumps({name: value}))
    return "".join(lines)


def _inline(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"_": value}).removeprefix("_ = ").strip()
