"""A run: a folder, and the only writer to it. docs/files.md describes the format."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from evoann import __version__
from evoann.data.table import Outputs
from evoann.errors import EvoANNError, suggest
from evoann.model.ensemble import Model
from evoann.plain import to_json, to_plain
from evoann.reading.frames import FRAME_FILES
from evoann.runs import migration
from evoann.runs.journal import Journal
from evoann.runs.record_file import read_record, write_record
from evoann.runs.records import (
    FORMAT,
    SMALL,
    BudgetRecord,
    HeldOutPredictions,
    PermutationTest,
    RunRecord,
    SearchOutcome,
    StoredGroups,
    Summary,
    TrainingSample,
)
from evoann.scoring.outer_folds import FINAL
from evoann.search.history import Checkpoint, State, history_frame
from evoann.search.small.population import EvolutionRecord
from evoann.storage.files import (
    Arrays,
    check_archive,
    load_archive,
    load_json,
    read_json,
    save_archive,
    write_bytes,
    write_json,
)
from evoann.storage.tables import write_table
from evoann.wording import facts_html, number

_BEGUN = "run.begun"  # stands in a new run's folder until its record does, so that those files are known as its own
_BEFORE_THE_RECORD = (_BEGUN, "units.npz", "run.json", *FRAME_FILES.values())
RESULT_FILES = (
    *(f"{name}.npz" for name in ("model", "units", "folds", "baselines", "sample", "heldout", "domain")),
    *("heldout-small.npz", "genomes/*.npz", "small/*.npz", "searches/*/small.json"),
    *("result.json", "validation.json", "heldout.csv", "validation.csv", "searches/*/*.npz", "searches/*/*.jsonl"),
)
MAX_GENOME_BYTES = 2_500_000  # a small table's whole population takes about this
_EXTENSION = "extension"  # the folder in which a finished run is carried on, as a copy
T = TypeVar("T")


class Run:
    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)
        self._open()

    def _open(self) -> None:
        """A finished extension is the run, even if a kill came before all its files had taken their places."""
        self._read_from(self.folder)
        extension = self.extension()
        if extension and extension.finished:
            self._read_from(extension._files)

    def _read_from(self, files: Path) -> None:
        self._files = files
        self._journals: dict[str, Journal] = {}
        self._adopt(read_record(files))

    @classmethod
    def create(
        cls, folder: str | PathLike[str] | None, groups: StoredGroups, frames: Sequence[str] = (), **request: Any
    ) -> "Run":
        """In `folder`, which must be new or empty; by default, a new one under runs/. `request` fills its record.

        `frames` are the roles of the data files that stand in for data frames. The run keeps a copy of those.
        """
        created = datetime.now().astimezone().isoformat(timespec="seconds")
        stamp = {"format": FORMAT, "evoann": __version__, "created": created, "status": "unfinished"}
        record = RunRecord.model_validate(request | stamp)
        path = _new_folder(record.data.name) if folder is None else Path(folder)
        cls.refuse_used(path)
        path.mkdir(parents=True, exist_ok=True)
        (path / _BEGUN).touch()
        save_archive(path / "units.npz", groups)
        copies = {role: path.resolve() / FRAME_FILES[role] for role in frames}
        for role, place in copies.items():
            write_bytes(place, record.data.files[role].read_bytes())
        write_record(path, record.model_copy(update={"data": record.data.with_files(copies)}))
        (path / _BEGUN).unlink()
        return cls(path)

    @staticmethod
    def refuse_used(folder: Path) -> None:
        """It must be new or empty, or hold only what a run left that was killed before it had a record."""
        names = {each.name for each in folder.iterdir()} if folder.is_dir() else set()
        is_own = _BEGUN in names and "run.json" not in names
        is_own = is_own and all(name.removesuffix(".partial") in _BEFORE_THE_RECORD for name in names)
        if folder.is_file() or (names and not is_own):
            raise EvoANNError(
                f"{folder} exists and is not empty. Choose another --out, or continue it with `evoann resume`."
            )

    def __repr__(self) -> str:
        return "\n".join([f"Run({str(self.folder)!r})", *(f"  {name}: {text}" for name, text in self._facts().items())])

    def _repr_html_(self) -> str:
        scores = self.summary.scores_table().rename_axis(columns=self.record.score_kind) if self.finished else None
        table = "" if scores is None else scores.to_html(float_format=number, na_rep="")
        return facts_html(f"Run {self.folder}", self._facts()) + table

    def _facts(self) -> dict[str, str]:
        return self.record.facts(self.summary if self.finished else None)

    # Reading

    @property
    def finished(self) -> bool:
        return self.record.status == "finished"

    def extension(self) -> "Run | None":
        """The copy in which this run is being extended."""
        if not (self._files / _EXTENSION / "run.json").exists():
            return None
        extension = copy(self)
        extension._read_from(self._files / _EXTENSION)
        return extension

    @cached_property
    def summary(self) -> Summary:
        self._require_finished()
        migrate = partial(migration.summary, verdict=lambda: self.record.verdict_on(self.held_out()))
        return load_json(self._files / "result.json", Summary, migrate)

    @property
    def result(self) -> dict[str, Any]:
        """The summary as plain data: what `evoann search --json` prints."""
        return {"run": str(self.folder), **to_json(self.summary, exclude_defaults=True)}

    @property
    def has_model(self) -> bool:
        return self._archive("model").exists()

    def model(self, genome: int | str | None = None) -> Model:
        """The final model; or its "small" network; or one genome of the final search, by id or as "best"."""
        if genome is None and not self.has_model:
            self._require_finished()
        if small := self.small_name(genome):
            return self._model(f"small/{small}")
        if genome is None:
            return self._model("model")
        id = self._kept_id(genome)
        # A run of format 1 goes on predicting as it did, with the networks of the folds.
        own = self.model().part(id) if self.record.format > 1 and not self.record.settings.only_small else None
        return own or self.fold_networks(id)

    def fold_networks(self, genome: int | str) -> Model:
        """A genome as it was validated. Where the model has it, that has networks trained on all rows instead."""
        id = self._kept_id(genome)
        if id not in self._validated_genomes():
            raise EvoANNError(f"Of genome {id}, only the networks in the model were kept. Leave out --fold.")
        return self._model(f"genomes/{id}")

    def small_name(self, genome: int | str | None) -> str | None:
        """The name of the small network that `genome` stands for, if it stands for one."""
        name = SMALL if genome == "best" and self.record.settings.only_small and self.has_small else str(genome).lower()
        if not name.startswith(SMALL):
            return None
        if not self.has_small:
            self._require_finished()
            raise EvoANNError(f"{self.folder} has no small network. Search again with --max-weights N.")
        if not self._archive(f"small/{name}").exists():
            raise EvoANNError(f"There is no genome {genome!r}. {suggest(name, self.small_names())}")
        return name

    def small_names(self) -> list[str]:
        return sorted(path.stem for path in (self._files / "small").glob("*.npz"))

    @property
    def has_small(self) -> bool:
        return self._archive(f"small/{SMALL}").exists()

    def genome_id(self, genome: int | str) -> int:
        """An id as it is; or for "best", that of the fittest genome."""
        if genome == "best" and self.finished:
            return self.summary.best.evaluation.id
        state = self.state()
        if genome == "best" and state.population:
            return state.population[0].id
        if not str(genome).isdecimal() or int(genome) >= len(state.history):
            raise EvoANNError(f"There is no genome {genome!r}. Give small, best, or an id below {len(state.history)}.")
        return int(genome)

    def kept_genomes(self) -> list[int]:
        """The ids that `model` takes."""
        members = self.model().members if self.has_model and not self.record.settings.only_small else ()
        return sorted({*self._validated_genomes(), *(each.genome for each in members)})

    def _validated_genomes(self) -> list[int]:
        return sorted(int(path.stem) for path in (self._files / "genomes").glob("*.npz"))

    def searches(self) -> list[str]:
        """The names of those that have begun."""
        return sorted(path.name for path in (self._files / "searches").glob("*") if path.is_dir())

    def state(self, search: str = FINAL, *, weights: bool = False) -> State:
        """A search's history and population. It needs its `weights` to carry on."""
        return self._journal(search).load(weights=weights)

    def history(self, search: str = FINAL) -> pd.DataFrame:
        return history_frame(self.state(search).history, self.record.settings.space.population)

    def inner_folds(self, search: str = FINAL) -> np.ndarray:
        """The last inner fold that validated on each of the search's rows, or -1 where none did."""
        return self._journal(search).inner_folds()

    def outcome(self, search: str) -> SearchOutcome | None:
        """None until the search has finished under the run's present budget."""
        path = self._archive(f"searches/{search}/outcome")
        if not path.exists():
            return None
        outcome = load_archive(path, SearchOutcome, migration.outcome)
        if outcome.round != self.record.budget.round or migration.is_incomplete(outcome, self.record):
            return None
        return outcome

    def evolution(self, search: str = FINAL) -> EvolutionRecord | None:
        """Of the search's small network, as of its last checkpoint."""
        path = self._files / "searches" / search / "small.json"
        return load_json(path, EvolutionRecord, migration.evolution) if path.exists() else None

    def outer_folds(self) -> np.ndarray | None:
        """Each row's outer fold, or None until they are assigned."""
        return self._load("folds", Arrays)["outer"].astype(np.int64) if self._archive("folds").exists() else None

    def baselines(self) -> Arrays:
        """Each baseline's held-out predictions, fold after fold."""
        return self._load("baselines", Arrays)

    def groups(self) -> StoredGroups:
        """Format 1 has none."""
        return self._load("units", StoredGroups)

    def sample(self) -> TrainingSample:
        return self._load("sample", TrainingSample)

    def domain(self, kind: type[T]) -> T | None:
        """The model's domain check. Format 1 has none, nor has an unfinished run."""
        path = self._archive("domain")
        return load_archive(path, kind, migration.domain) if self.finished and path.exists() else None

    def held_out(self, small: str | None = None) -> HeldOutPredictions:
        """The model's, or those of the `small` network of this name."""
        self._require_finished()
        held = self._load("heldout", HeldOutPredictions)
        return replace(held, predictions=self._load("heldout-small", Arrays)[small]) if small else held

    def permutation_test(self) -> PermutationTest | None:
        """What `evoann validate` found, unless the run has been extended since."""
        if not (self._files / "validation.json").exists():
            return None
        test = load_json(self._files / "validation.json", PermutationTest)
        return test if test.round == self.record.budget.round else None

    def shuffle_scores(self, work: str) -> dict[int, float]:
        """Those that a permutation test of this `work` has finished, by shuffle. The real labels are 0."""
        saved = read_json(path) if (path := self.folder / "shuffles.json").exists() else {}
        return dict(saved["scores"]) if saved.get("work") == work else {}

    def verify(self) -> None:
        """Read everything, so that damage is named before anything is written."""
        for path in sorted(self._files.rglob("*.npz")):
            check_archive(path)
        for search in self.searches():
            self.state(search)
            self.evolution(search)
        if self.finished:
            _ = self.summary

    # Writing

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the folder's one writer."""
        from evoann.storage.lock import lock

        with lock(self.folder):
            self.take_up_extension()  # which also reads the record again: another writer may have changed it
            yield

    def begin_extension(self, budget: BudgetRecord) -> None:
        """A copy to carry on in, so that the finished result stands until a new one is whole."""
        _mirror(self.folder, self.folder / _EXTENSION)
        record = self.record.model_copy(update={"status": "unfinished", "budget": budget})
        write_record(self.folder / _EXTENSION, record)

    def take_up_extension(self) -> None:
        """If it has finished, its files replace the run's own."""
        self._open()
        extension = self._files
        if extension != self.folder:
            _mirror(extension, self.folder)
            write_record(self.folder, self.record)
            (extension / "run.json").unlink()
            shutil.rmtree(extension, ignore_errors=True)
            self._open()

    def update(self, **changes: Any) -> None:
        """Change fields of the record."""
        record = self.record.model_copy(update=changes)
        write_record(self._files, record)
        self._adopt(record)

    def write_outer_folds(self, folds: np.ndarray, sample: TrainingSample) -> None:
        save_archive(self._archive("sample"), sample)
        save_archive(self._archive("folds"), {"outer": folds.astype(np.int8)})

    def upgrade(self, groups: StoredGroups) -> None:
        """Bring a run of an earlier format up to this one, before carrying it on."""
        if self.record.format < FORMAT:
            save_archive(self._archive("units"), groups)
            self.update(format=FORMAT)

    def discard_search(self, search: str) -> None:
        """So that it begins again. Its ids will then mean other genomes."""
        if search == FINAL:
            for id in self._validated_genomes():
                self._archive(f"genomes/{id}").unlink()
        (self._files / "searches" / search / "small.json").unlink(missing_ok=True)
        self._journal(search).clear()

    def write_checkpoint(self, search: str, checkpoint: Checkpoint, is_finished: bool = False) -> None:
        """Of a search that carried on from `state(search)`."""
        self._journal(search).save(checkpoint.state, checkpoint.inner_folds, is_finished)
        if checkpoint.small:
            write_bytes(
                self._files / "searches" / search / "small.json", json.dumps(to_plain(checkpoint.small)).encode()
            )

    def write_models(self, model: Model, genomes: Iterable[tuple[int, Callable[[], Model]]]) -> None:
        """`genomes` are ids, the best first, with what makes their networks. They are kept while there is room."""
        save_archive(self._archive("model"), model)
        unwanted, size = set(self._validated_genomes()), 0
        for id, networks in genomes:
            if id not in unwanted:
                save_archive(self._archive(f"genomes/{id}"), networks())
            unwanted.discard(id)
            size = size + self._archive(f"genomes/{id}").stat().st_size
            if size > MAX_GENOME_BYTES:
                break
        for id in unwanted:
            self._archive(f"genomes/{id}").unlink()

    def write_small_models(self, models: dict[str, Model]) -> None:
        for name, model in models.items():
            save_archive(self._archive(f"small/{name}"), model)

    def write_small_held_out(self, predictions: Arrays) -> None:
        save_archive(self._archive("heldout-small"), predictions)

    def write_outcome(self, search: str, outcome: SearchOutcome) -> None:
        save_archive(self._archive(f"searches/{search}/outcome"), replace(outcome, round=self.record.budget.round))

    def write_domain(self, domain: object) -> None:
        save_archive(self._archive("domain"), domain)

    def finish(self, summary: Summary, held_out: HeldOutPredictions, baselines: Arrays, outputs: Outputs) -> None:
        save_archive(self._archive("baselines"), baselines)
        write_table(held_out.readable(outputs), self._files / self.record.predictions_file)
        save_archive(self._archive("heldout"), held_out)
        write_json(self._files / "result.json", to_json(summary, exclude_defaults=True))
        self.update(status="finished")

    def write_permutation_test(self, test: PermutationTest) -> None:
        write_json(self._files / "validation.json", to_json(test))

    def write_shuffle_scores(self, work: str, scores: dict[int, float]) -> None:
        write_json(self.folder / "shuffles.json", {"work": work, "scores": sorted(scores.items())})

    def write_figure(self, name: str, svg: str | None) -> None:
        """None removes the figure."""
        path = self.folder / "figures" / f"{name}.svg"
        if svg is None:
            path.unlink(missing_ok=True)
        else:
            write_bytes(path, svg.encode("utf-8", "backslashreplace"))

    def write_page(self, html: str) -> Path:
        path = self.folder / "report.html"
        write_bytes(path, html.encode("utf-8", "backslashreplace"))
        return path

    def _adopt(self, record: RunRecord) -> None:
        self.record = record
        vars(self).pop("summary", None)

    def _archive(self, name: str) -> Path:
        return self._files / f"{name}.npz"

    def _model(self, name: str) -> Model:
        return load_archive(self._archive(name), Model, partial(migration.model, record=self.record))

    def _load(self, name: str, kind: type[T]) -> T:
        return load_archive(self._archive(name), kind, migration.flat)

    def _journal(self, search: str) -> Journal:
        return self._journals.setdefault(search, Journal(self._files / "searches" / search))

    def _kept_id(self, genome: int | str) -> int:
        kept = self.kept_genomes()
        id = int(genome) if genome in kept else self.genome_id(genome)  # the second reads the whole history
        if id not in kept:
            others = ", ".join(map(str, kept)) or "none yet"
            raise EvoANNError(f"The weights of genome {id} were not kept. Genomes that have theirs: {others}.")
        return id

    def _require_finished(self) -> None:
        if not self.finished:
            raise EvoANNError(f"{self.folder} has not finished. Continue it with: evoann resume {self.folder}")


RunOrFolder = Run | str | PathLike[str]


def open_run(folder: RunOrFolder) -> Run:
    """The run in a folder. A run that is open already is given back as it is."""
    return folder if isinstance(folder, Run) else Run(folder)


def load(folder: RunOrFolder, genome: int | str | None = None) -> Model:
    """A run's model, with `predict` and `predict_proba`; or one of its genomes: "small", "best" or an id."""
    return open_run(folder).model(genome)


def _mirror(source: Path, target: Path) -> None:
    """Give `target` the stored results of `source`, and no others. The record is left to the caller."""

    def results(folder: Path) -> set[Path]:
        return {path.relative_to(folder) for pattern in RESULT_FILES for path in folder.glob(pattern)}

    for name in results(source):
        write_bytes(target / name, (source / name).read_bytes())
    for name in results(target) - results(source):
        (target / name).unlink()


def _new_folder(name: str) -> Path:
    stem = re.sub(r"[^\w-]+", "-", name).strip("-")[:40] or "run"
    for serial in count(1):
        try:
            path = Path("runs", f"{stem}-{serial}")
            path.mkdir(parents=True)
            return path
        except FileExistsError:
            continue
    raise AssertionError
