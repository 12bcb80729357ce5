"""Grapes and wines (Huang et al., 2017): four grades by PCA and K-means, and five by average linkage of the scores.

Without --data this runs on a simulated table. In yours, the first eight numeric inputs are the indicators, and
--target is the tasters' score. Rows that share an --id are averaged.
"""

import pandas as pd

from evoann import grade, plots
from evoann.studies import Study, run, simulated


def main(study: Study) -> None:
    source = study.source(simulated.grapes(), target="score", id="sample")
    data = study.load(source, require_target=False, task="regression" if source.target else None)
    indicators = list(data.inputs.select_dtypes("number"))[:8]
    score = next(iter(data.target), None)
    table = data.inputs[indicators].join(data.target)
    table.index = pd.Index(data.rows if data.ids is None else data.ids, name=source.id)

    grapes = grade(table, 4, method="kmeans", columns=indicators, id=source.id, seed=study.seed)
    wines = grade(table, 5, method="linkage", score=score, id=source.id)
    for note in dict.fromkeys(grapes.notes + wines.notes):
        if "--score" not in note:
            study.say(note)
    if score is None:
        study.say("No --target names the tasters' score, so linkage clusters the indicators.")

    study.table("loadings", grapes.loadings.reset_index(), "Loadings of the min-max scaled indicators")
    study.table("explained", grapes.explained.rename_axis("component").reset_index(), "Shares of variance")
    study.table("kmeans-samples", grapes.samples.drop(columns="score"))
    study.table("kmeans-grades", grapes.summary, "PCA and K-means, ordered by the composite score")
    study.table("linkage-samples", wines.samples[["id", "grade", "score"]])
    study.table("linkage-grades", wines.summary, f"Average linkage, ordered by {wines.score_name}")
    study.figure("components", plots.components(grapes, title="PCA and K-means"))
    study.figure("loadings", plots.loadings(grapes, title="Loadings"))
    study.figure("dendrogram", plots.dendrogram(wines, title="Average linkage"))

    alone = wines.samples.drop_duplicates("grade", keep=False).sort_values("grade")
    found = "; ".join(f"{row.id}, in grade {row.grade} of 5" for row in alone.itertuples()) or "none"
    best = wines.samples.loc[wines.samples["score"].idxmax(), "id"]
    rows = [("alone in a grade", "12", found), ("best sample", "12", str(best))]
    study.table("published", pd.DataFrame(rows, columns=["finding", "published, for red wine", "ours"]), "Findings")


if __name__ == "__main__":
    run("grapes", main)
