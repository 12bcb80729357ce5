"""A search's evaluations as an Optuna study, for Optuna's plots and dashboard."""

from datetime import datetime, timedelta
from itertools import chain, count
from os import PathLike
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from evoann.errors import EvoANNError
from evoann.families import FAMILIES
from evoann.families.sparse.network import is_small
from evoann.inspection.operators import operator_words
from evoann.runs import Run, open_run
from evoann.scoring.metrics import DEFAULT_METRIC, fitness_name
from evoann.search.libraries import quiet_optuna
from evoann.search.space import TREATMENT_GENES

STATES = {"ok": TrialState.COMPLETE, "dropped": TrialState.PRUNED, "failed": TrialState.FAIL}
_NO_STUDY = "A search for a small network keeps only its survivors, so it makes no study. Export an ensemble's search."
ATTRIBUTES = ("operator", "parents", "inherited", "generation", "hidden", "activations", "bands", "n_weights", "error")


def to_optuna(source: Any, storage: str | PathLike[str] | None = None) -> optuna.Study:
    """The final search of a run (or its folder), or a fitted estimator's search. Trial n is genome n.

    `storage` is a database URL or the path of an SQLite file. The study is added to any that it holds already.
    """
    history, name, metric, began = _search_of(source)
    genes = _genes(history)
    distributions = {str(gene): _distribution(values) for gene, values in genes.items()}
    rows = zip(history.to_dict("records"), genes.to_dict("records"), strict=True)
    trials = [_trial(evaluation, params, distributions, began) for evaluation, params in rows]
    with quiet_optuna():
        store = optuna.storages.InMemoryStorage() if storage is None else _database(storage)
        taken = optuna.get_all_study_names(store)
        numbered = chain([name], (f"{name} ({number})" for number in count(2)))
        unused = next(each for each in numbered if each not in taken)
        study = optuna.create_study(storage=store, study_name=unused, direction="minimize")
    study.set_user_attr("objective", f"validation {fitness_name(metric)}")
    study.add_trials(trials)
    return study


def _search_of(source: Any) -> tuple[pd.DataFrame, str, str, datetime]:
    if isinstance(source, Run | str | PathLike):
        run = open_run(source)
        if run.record.settings.only_small:
            raise EvoANNError(_NO_STUDY)
        if not run.state().history:
            raise EvoANNError(f"{run.folder} has no evaluations yet. Continue it with: evoann resume {run.folder}")
        began = datetime.fromisoformat(run.record.created).replace(tzinfo=None)
        return run.history(), run.folder.resolve().name, run.record.metric, began
    if not hasattr(source, "best_genome_"):
        raise EvoANNError(
            f"This {type(source).__name__} holds no search. "
            "Give a run, its folder, or a fitted EvoANNClassifier or EvoANNRegressor."
        )
    if is_small(source.model_):
        raise EvoANNError(_NO_STUDY)
    metric = source.metric or DEFAULT_METRIC[source.model_.outputs.task]
    return source.history_, type(source).__name__, "custom loss" if callable(metric) else metric, datetime.now()


def _genes(history: pd.DataFrame) -> pd.DataFrame:
    """Optuna ranks only the parameters that all trials share, so a gene that a family lacks is 0 or "none"."""
    layers = ("hidden", "activations")
    declared = dict.fromkeys(name for family in FAMILIES.values() for name in family.declared() if name not in layers)
    varying = [name for name in ("kind", *TREATMENT_GENES) if history[name].nunique() > 1]
    genes = history[[*varying, *history.columns.intersection(list(declared))]]
    genes = genes.fillna({name: 0 if genes[name].dtype.kind == "f" else "none" for name in genes})
    hidden, activations = (_or_empty(history, name) for name in layers)
    return genes.assign(
        depth=hidden.map(len),
        width=hidden.map(lambda widths: max(widths, default=0)),
        activation=activations.map(lambda names: names[0] if names else "none"),
        inputs=history["n_inputs"].where(history["n_inputs"] > 0, history["n_inputs"].max()),
    )


def _or_empty(history: pd.DataFrame, name: str) -> pd.Series:
    return history.reindex(columns=[name])[name].map(lambda value: value if isinstance(value, tuple) else ())


def _distribution(values: pd.Series) -> BaseDistribution:
    if values.dtype.kind not in "if":
        return CategoricalDistribution(sorted(set(values)))
    low = values.min().item()
    high = values.max().item()
    kind = IntDistribution if values.dtype.kind == "i" else FloatDistribution
    return kind(low, high, log=0 < 10 * low <= high)


def _trial(evaluation: Any, params: Any, distributions: dict[str, BaseDistribution], began: datetime) -> FrozenTrial:
    made_by = operator_words(evaluation["operator"], evaluation["kind"])
    trial = optuna.trial.create_trial(
        state=STATES[evaluation["status"]],
        value=evaluation["fitness"] if evaluation["status"] == "ok" else None,
        params=params,
        distributions=distributions,
        user_attrs={
            name: evaluation[name] for name in ATTRIBUTES if isinstance(evaluation.get(name), str | int | tuple)
        }
        | {"made_by": made_by},
        intermediate_values=dict(enumerate(evaluation["fold_losses"])),
    )
    trial.datetime_complete = end = began + timedelta(seconds=evaluation["elapsed"])
    trial.datetime_start = end - timedelta(seconds=evaluation["seconds"])
    return trial


def _database(storage: str | PathLike[str]) -> optuna.storages.RDBStorage:
    from sqlalchemy import URL
    from sqlalchemy.exc import SQLAlchemyError

    url = str(storage)
    if "://" not in url:
        Path(url).parent.mkdir(parents=True, exist_ok=True)
        url = URL.create("sqlite", database=url).render_as_string()
    try:
        return optuna.storages.RDBStorage(url)
    except (SQLAlchemyError, ImportError, RuntimeError, optuna.exceptions.StorageInternalError) as error:
        reason = str(getattr(error, "orig", error)).splitlines()[0].rstrip(".")
        raise EvoANNError(f"Cannot open the Optuna storage: {reason}. Name a new file, such as study.db.") from None
