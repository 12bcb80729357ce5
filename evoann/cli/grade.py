"""`evoann grade`: sort samples into grades, without labels."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evoann.cli.output import Json, note, print_json, print_table
from evoann.cli.table_options import Data, reads_table
from evoann.errors import EvoANNError
from evoann.wording import counted

if TYPE_CHECKING:
    from evoann.grading import Grading

MAX_LISTED = 30


@reads_table(without=("target", "group", "independent", "task", "labels", "labels_sheet", "labels_id"))
def grade(
    data: Data,
    grades: Annotated[int, typer.Option("--grades", metavar="K", help="How many grades. Grade 1 scores highest.")],
    method: Annotated[
        str | None,
        typer.Option("--method", metavar="NAME", help="kmeans (after PCA) or linkage (the default for one column)."),
    ] = None,
    score: Annotated[
        str | None,
        typer.Option("--score", metavar="COL", help="Order the grades by this column, not by the composite score."),
    ] = None,
    components: Annotated[int, typer.Option("--components", metavar="N", help="Principal components to keep.")] = 2,
    seed: Annotated[int, typer.Option("--seed", metavar="N", help="Seed for K-means.")] = 0,
    out: Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Write tables and figures here.")] = None,
    json: Json = False,
    **reading: Any,
) -> None:
    """Sort samples into grades, by PCA and K-means or by average linkage."""
    import evoann
    from evoann.grading.indicators import Ranges

    if reading["columns"]:
        reading["columns"] = Ranges(reading["columns"])
    grading = evoann.grade(data, grades, method=method, score=score, components=components, seed=seed, **reading)
    files = _write(grading, out) if out else []
    if json:
        print_json(
            {
                "method": grading.method,
                "score": grading.score_name,
                "grades": grading.summary.to_dict("records"),
                "samples": grading.samples.to_dict("records"),
                "explained": grading.explained.to_dict(),
                "loadings": grading.loadings.to_dict("index"),
                "linkage": grading.linkage,
                "simulated": grading.simulated,
                "notes": grading.notes,
                "files": files,
            }
        )
        return
    for message in grading.notes:
        note(message)
    _show(grading)
    if files:
        print(f"\nWrote {', '.join(path.name for path in files)} to {out}")


def _show(grading: "Grading") -> None:
    loadings = grading.loadings
    basis = repr(loadings.index[0]) if len(loadings) == 1 else f"{len(loadings):,} indicators"
    how = "average linkage" if grading.method == "linkage" else "K-means" if len(loadings) == 1 else "PCA and K-means"
    samples = counted(len(grading.samples), "simulated sample" if grading.simulated else "sample")
    print(f"{samples} graded by {how} on {basis}, ordered by {grading.score_name}\n")
    best_first = grading.samples.sort_values("score", ascending=False).groupby("grade")["id"]
    members = [
        ", ".join(map(str, ids.iloc[:MAX_LISTED])) + (", …" if len(ids) > MAX_LISTED else "") for _, ids in best_first
    ]
    rows = [(*row, ids) for row, ids in zip(grading.summary.itertuples(index=False), members, strict=True)]
    print_table(["grade", "samples", "mean score", "lowest", "highest", "members, best first"], rows)
    if len(loadings) > 1:
        shown = loadings[loadings.abs().max(axis=1).rank(ascending=False, method="first") <= MAX_LISTED]
        print(f"\nLoadings (the {MAX_LISTED} largest)" if len(shown) < len(loadings) else "\nLoadings")
        header = ["indicator", *(f"{name} ({share:.1%})" for name, share in grading.explained.items())]
        print_table(header, shown.map("{: .3f}".format).itertuples())


def _write(grading: "Grading", folder: Path) -> list[Path]:
    from evoann import plots
    from evoann.storage.tables import write_table

    tables = {"grades": grading.samples, "summary": grading.summary, "loadings": grading.loadings.reset_index()}
    figures = {"components": plots.components, "loadings": plots.loadings, "dendrogram": plots.dendrogram}
    if grading.linkage is None:
        del figures["dendrogram"]
    if len(grading.loadings) == 1:
        del figures["loadings"]
    files = [folder / f"{name}.csv" for name in tables]
    files += [folder / f"{name}.{ending}" for name in figures for ending in ("png", "pdf")]
    if taken := [path for path in files if path.exists()]:
        raise EvoANNError(f"{taken[0]} exists already, and grading overwrites nothing. Give --out another folder.")
    for name, table in tables.items():
        write_table(table.assign(data="simulated") if grading.simulated else table, folder / f"{name}.csv")
    for name, draw in figures.items():
        figure = draw(grading, title="Simulated data" if grading.simulated else "")
        for ending in ("png", "pdf"):
            plots.save(figure, folder / f"{name}.{ending}")
    return files
