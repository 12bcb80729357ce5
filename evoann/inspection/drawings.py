"""A run's figures, by name."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from evoann.data.spectrum import Spectrum
from evoann.errors import EvoANNError, suggest
from evoann.families.sparse.network import is_small
from evoann.inspection.findings import Findings
from evoann.inspection.genomes import Genomes
from evoann.inspection.samples import principal_components
from evoann.inspection.small import SmallNetwork
from evoann.model.pretreatment import UNTREATED, treated_spectra
from evoann.runs import Run, RunOrFolder, open_run
from evoann.wording import counted

if TYPE_CHECKING:
    from evoann.plots.style import Figure

Drawings = dict[str, Callable[[], "Figure"]]
MAX_TARGETS, MAX_CLASSES, MAX_MARKERS, MAX_SAMPLES = 6, 12, 6, 1000
MAX_ANCESTORS, MAX_MAPPED_WIDTHS, MAX_SPECTRA, MAX_BARS = 5, 20, 40, 15
# With less, a figure shows only noise, or a single step.
MIN_CALIBRATED_ROWS, MIN_DRAWN_GENERATIONS, MIN_DRAWN_ANCESTORS = 200, 4, 3
# A model of noise responds to some inputs too, and these figures would offer them as markers.
_NAMING_INPUTS = ("small", "evolution", "ancestors", "network", "sensitivity", "markers", "responses")


def figure(run: RunOrFolder, name: str, genome: int | str = "best") -> "Figure":
    """One of `figures(run)`. `genome` is the one that "network" and "family" show."""
    drawings = figures(run, genome)
    if name not in drawings:
        raise EvoANNError(f"This run has no figure {name!r}. {suggest(name, drawings)}")
    return drawings[name]()


def figures(run: Findings | RunOrFolder, genome: int | str = "best") -> Drawings:
    """For each name, the function that draws it; the most telling first. An unfinished run has only the search's."""
    if not isinstance(run, Findings):
        run = open_run(run)
        if not run.finished:
            return _of_search(Genomes(run), genome)
        run = Findings(run)
    from evoann import plots

    findings, title = run, _title(run.run)
    drawings = {
        **(_of_targets if findings.model.classes_ is None else _of_classes)(findings, title),
        **(_of_small(findings.small, title) if findings.small else {}),
        **({} if is_small(findings.model) else _of_search(findings.genomes, genome)),
        "sensitivity": lambda: plots.sensitivity_bars(findings.inputs().query("used"), top=MAX_BARS, title=title),
        **_of_samples(findings, title),
        "responses": lambda: plots.response_curves(_curves(findings), title=title),
        **(_of_spectrum(findings, findings.spectrum, title) if findings.spectrum else {}),
    }
    if findings.summary.found_nothing:
        return {name: draw for name, draw in drawings.items() if name not in _NAMING_INPUTS}
    with suppress(TimeoutError):  # then there is no time to draw them either
        if not findings.free_inputs:
            del drawings["responses"]
        if "markers" in drawings and not _markers(findings):
            del drawings["markers"]
        drawings |= _of_design(findings, title) if findings.slices else {}
    return drawings


def _title(run: Run) -> str:
    """A figure may be printed on its own, so each says when its data is simulated."""
    return "Simulated data" if run.record.data.simulated else ""


def _curves(findings: Findings) -> pd.DataFrame:
    """Of as many outputs as can be read. Several targets get a row of panels each."""
    targets, classes = findings.summary.targets, findings.model.classes_
    curves = findings.response_curves(6 if len(targets) == 1 else 3)
    outputs = targets[:MAX_TARGETS] if classes is None else classes[_commonest(findings)].tolist()
    shown = pd.concat([curves[curves["output"] == output] for output in outputs])
    for column in ("input", "output")[: 2 if classes is None else 1]:
        shown[column] = shown[column].map(findings.run.record.data.reading.with_unit)
    shown.attrs = curves.attrs
    return shown


def _commonest(findings: Findings) -> np.ndarray:
    counts = np.bincount(findings.held.y, minlength=findings.model.outputs.count)
    return np.sort(np.argsort(-counts, kind="stable")[:MAX_CLASSES])


def _of_classes(findings: Findings, title: str) -> Drawings:
    from evoann import plots

    y, chances, classes = findings.held.y, findings.held.predictions, np.asarray(findings.model.classes_)
    called = chances.argmax(axis=1)
    commonest = _commonest(findings)
    each_class = {classes[i]: (y == i, chances[:, i]) for i in ([1] if len(classes) == 2 else commonest)}
    claims = each_class if len(classes) == 2 else {"predicted class": (y == called, chances.max(axis=1))}
    rows = np.flatnonzero(np.isin(y, commonest))
    own = chances[rows, y[rows]], np.searchsorted(commonest, y[rows]), classes[commonest].tolist()
    drawings: Drawings = {
        "confusion": partial(plots.confusion_matrix, classes[y], classes[called], classes.tolist(), title=title),
        "samples": partial(plots.own_probabilities, *own, findings.sample_names()[rows].tolist(), title=title),
        "roc": partial(plots.roc_curves, each_class, title=title),
    }
    if len(y) >= MIN_CALIBRATED_ROWS:
        drawings["calibration"] = partial(plots.calibration, claims, title=title)
    return drawings


def _markers(findings: Findings) -> list[str]:
    """The numeric inputs that the model responds to most. One point of a whole spectrum says little."""
    schema, spectrum = findings.model.schema, findings.whole_spectrum
    unfit = {*np.array(schema.names)[schema.categorical], *(schema.names[spectrum.columns] if spectrum else ())}
    return [name for name in findings.inputs().query("used")["input"] if name not in unfit][:MAX_MARKERS]


def _of_samples(findings: Findings, title: str) -> Drawings:
    """A design's runs lie where they were put, so its contours show them better."""
    from evoann import plots

    model, data = findings.model, findings.run.record.data
    values, y = findings.sample.values, findings.sample.y
    classes, drawings = None, Drawings()
    if model.classes_ is None:
        y = y[:, 0]
    else:
        shown = _commonest(findings)
        classes = model.classes_[shown].tolist()
        is_shown = np.isin(y, shown)
        values, y = values[is_shown], np.searchsorted(shown, y[is_shown])
    values, y = (each[:: 1 + len(y) // MAX_SAMPLES] for each in (values, y))

    def markers() -> "Figure":
        columns = {data.reading.with_unit(name): values[:, data.names.index(name)] for name in _markers(findings)}
        return plots.markers(columns, y, classes or [], title=title)

    if classes:
        drawings["markers"] = markers
    if not data.has_surface and (found := principal_components(model, values, findings.spectrum)):
        name = data.reading.with_unit(data.targets[0])
        drawings["pca"] = partial(plots.score_plot, *found, y, name=name, classes=classes, title=title)
    return drawings


def _of_targets(findings: Findings, title: str) -> Drawings:
    from evoann import plots

    held, names = findings.held, findings.summary.targets
    parity = partial(
        plots.predicted_against_measured, error=findings.summary.error_name, ids=findings.sample_names().tolist()
    )
    return {
        f"{kind}-{i + 1}" if len(names) > 1 else kind: partial(
            draw,
            held.y[:, i],
            held.predictions[:, i],
            name=findings.run.record.data.reading.with_unit(name),
            title=title,
        )
        for i, name in enumerate(names[:MAX_TARGETS])
        for kind, draw in (("predicted", parity), ("residuals", plots.residuals))
    }


def _of_spectrum(findings: Findings, spectrum: Spectrum, title: str) -> Drawings:
    from evoann import plots

    names = findings.run.record.data.names
    classes = findings.model.classes_
    treatment = next(iter(findings.model.treatments))
    axis, xlabel = spectrum.axis(names), f"Columns {names[spectrum.start]} to {names[spectrum.stop - 1]}"
    axis = np.arange(1, len(spectrum) + 1) if axis is None else axis

    def spectra() -> "Figure":
        """Of rows from all along the target's range."""
        sample = findings.run.sample()
        y = sample.y if sample.y.ndim == 1 else sample.y[:, 0]
        rows = np.argsort(y, kind="stable")[np.unique(np.linspace(0, len(y) - 1, MAX_SPECTRA).astype(int))]
        rows = np.random.default_rng(0).permutation(rows)  # or the highest would hide the rest
        panels = {f"{len(rows)} spectra as measured": treated_spectra(sample.values[rows], spectrum, UNTREATED)}
        if words := treatment._replace(scaled=True, bands=None).words:
            panels[f"Pretreated: {words}"] = treated_spectra(sample.values[rows], spectrum, treatment)
        is_read = np.isin(spectrum.band_of_point, treatment.bands) if treatment.bands else None
        name, labels = findings.summary.targets[0], None if classes is None else classes.tolist()
        return plots.spectra(
            axis, panels, y[rows], name=name, classes=labels, is_read=is_read, xlabel=xlabel, title=title
        )

    def sensitivity() -> "Figure":
        scores = findings.inputs().set_index("input")["sensitivity"].reindex(names[spectrum.columns]).to_numpy()
        mean = treated_spectra(findings.run.sample().values, spectrum, UNTREATED).mean(axis=0)
        return plots.along_spectrum(axis, scores, mean, xlabel=xlabel, title=title)

    return {"spectra": spectra, "sensitivity": sensitivity}


def _of_design(findings: Findings, title: str) -> Drawings:
    from evoann import plots

    names, with_unit = findings.summary.targets, findings.run.record.data.reading.with_unit
    slices = [each._replace(names=(with_unit(each.names[0]), with_unit(each.names[1]))) for each in findings.slices]
    return {
        f"contours-{i + 1}" if len(names) > 1 else "contours": partial(
            plots.contours, slices, i, name=with_unit(name), title=title
        )
        for i, name in enumerate(names[:MAX_TARGETS])
    }


def _of_small(small: SmallNetwork, title: str) -> Drawings:
    from evoann import plots

    def ancestors() -> "Figure":
        """The founder, the last, and between them those that gained most on their parents."""
        line = small.lineage()
        gains = -line["loss"].diff().iloc[1:-1]
        parts = np.array_split(gains.index.to_numpy(), MAX_ANCESTORS - 2)
        shown = line.loc[sorted({0, len(line) - 1, *(gains[part].idxmax() for part in parts if len(part))})]
        captions = (
            f"{each['id']:,}: {each['made_by']}\n{each['change']}\n"
            f"{counted(each['weights'], 'weight')}, loss {each['loss']:.3g}"
            for each in shown.to_dict("records")
        )
        return plots.ancestors(dict(zip(captions, map(small.links, shown["id"]), strict=True)), title=title)

    drawings: Drawings = {"small": lambda: plots.sparse_network(small.links(), title=title)}
    progress = small.progress()
    if len(progress) > 1:
        drawings["evolution"] = lambda: plots.evolution(progress, small.lineage(), loss=small.loss_name, title=title)
    return drawings | ({"ancestors": ancestors} if len(small.lineage()) >= MIN_DRAWN_ANCESTORS else {})


def _structures(genomes: Genomes, title: str) -> "Figure":
    """The best fitness of each number of layers and nodes that was tried."""
    from evoann import plots

    space = genomes.run.record.settings.space
    scored = [
        each for each in genomes.history if each.status == "ok" and each.genome.layers and each.genome.kind == "dense"
    ]
    tried = pd.DataFrame(
        [(len(each.genome.layers), each.genome.layers[0], each.fitness) for each in scored],
        columns=["layers", "nodes", "fitness"],
    )
    widths = (
        range(space.width[0], space.width[1] + 1)
        if np.ptp(space.width) < MAX_MAPPED_WIDTHS
        else sorted(set(tried["nodes"]))
    )
    best = (
        tried.groupby(["layers", "nodes"])["fitness"]
        .min()
        .unstack()
        .reindex(index=range(space.depth[0], space.depth[1] + 1), columns=widths)
    )
    heading = ": ".join(filter(None, [title, genomes.fitness_name]))
    best = best.rename_axis(index="Hidden layers", columns="Nodes in each layer")
    return plots.score_grids({heading: best}, ".3f", low_is_good=True)


def _of_search(genomes: Genomes, genome: int | str) -> Drawings:
    from evoann import plots

    found = genomes.genome(genome)
    fitness = genomes.fitness_name
    title = _title(genomes.run)
    space = genomes.run.record.settings.space

    def network() -> "Figure":
        if not genomes.has_scales(genome):
            return plots.network(genomes.weights(genome), found.get("activations", ()), title=title)
        scales = genomes.scales(genome).nlargest(MAX_BARS)
        return plots.bars(scales.index, scales, xlabel="Input scale, beside the median", title=title)

    is_layers_by_nodes = space.same_width and space.depth[0] > 0 and np.ptp(space.depth) and np.ptp(space.width)
    generations = genomes.generations()
    scored = genomes.top(None)
    operators = genomes.operators()
    drawings: dict[str, tuple[object, Callable[[], Figure]]] = {  # each with whether it has anything to show
        "structures": (is_layers_by_nodes, partial(_structures, genomes, title)),
        "network": (True, network),
        "progress": (len(generations) > 1, partial(plots.progress, scored, fitness=fitness, title=title)),
        "diversity": (len(generations) >= MIN_DRAWN_GENERATIONS, partial(plots.diversity, generations, title=title)),
        "front": (len(genomes.front()) > 1, partial(plots.front, scored, fitness=fitness, title=title)),
        "family": (found["parents"], lambda: plots.family_tree(genomes.ancestry(genome), fitness=fitness, title=title)),
        "operators": (
            np.count_nonzero(operators["gain"]) > 1,
            partial(plots.operator_gains, operators, fitness=fitness, title=title),
        ),
    }
    return {name: draw for name, (is_telling, draw) in drawings.items() if is_telling}
