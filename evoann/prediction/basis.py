"""A model with what it was trained on: all that the domain check and the reasons for a prediction rest on."""

from functools import cached_property
from pathlib import Path

import numpy as np

from evoann.data.spectrum import Spectrum
from evoann.model.ensemble import Model
from evoann.prediction.domain import Domain
from evoann.reading.source import Conventions
from evoann.runs import Run
from evoann.runs.data_files import file_fingerprint
from evoann.runs.records import HeldOutPredictions, TrainingSample


class Basis:
    """An estimator keeps one in place of a run folder."""

    def __init__(self, model: Model, sample: TrainingSample, spectrum: Spectrum | None) -> None:
        self.model, self.sample, self.spectrum = model, sample, spectrum

    @cached_property
    def domain(self) -> Domain:
        return Domain.of(self.model, self.sample)

    @cached_property
    def importances(self) -> np.ndarray:
        """For each input of the table, its share of the sensitivity."""
        from evoann.inspection.effects import input_sensitivity  # predicting need not wait for DEAP

        shares = input_sensitivity(self.model, self.sample.values, self.spectrum).set_index("input")["share"]
        return shares.reindex(self.model.schema.names, fill_value=0.0).to_numpy()

    @property
    def held_out(self) -> HeldOutPredictions | None:
        """Those that can vouch for the model. Only a run has any."""
        return None

    @property
    def is_design(self) -> bool:
        return False

    def test_rows(self, path: Path, rows: np.ndarray, predicted: np.ndarray) -> np.ndarray | None:
        """Where these are the predictions of the run's own test file, whether the run scored each row."""
        return None

    @property
    def conventions(self) -> Conventions:
        """How a file of samples is read."""
        schema = self.model.schema
        levels = {name: list(each) for name, each in zip(schema.names, schema.levels, strict=True) if each is not None}
        return Conventions(
            source={},
            sheet=None,
            comma=False,
            id=None,
            target=[],
            names=list(schema.names),
            has_header=True,
            levels=levels,
            percent=[],
        )


class RunBasis(Basis):
    """Of a run's model, or of one of its genomes. Each part is read when it is first needed."""

    def __init__(self, run: Run, genome: int | str | None = None) -> None:
        self.run, self.genome, self.model, self.spectrum = run, genome, run.model(genome), run.record.data.spectrum

    @cached_property
    def sample(self) -> TrainingSample:  # type: ignore[override]
        return self.run.sample()

    @cached_property
    def domain(self) -> Domain:
        stored = self.run.domain(Domain) if self.genome is None else None
        return stored or Domain.of(self.model, self.sample)

    @cached_property
    def held_out(self) -> HeldOutPredictions | None:
        small = self.run.small_name(self.genome)
        is_one_of_many = self.genome is not None and not small and not self.run.record.settings.genome
        return self.run.held_out(small) if self.run.finished and not is_one_of_many else None

    @property
    def is_design(self) -> bool:
        return self.run.record.data.designed

    def test_rows(self, path: Path, rows: np.ndarray, predicted: np.ndarray) -> np.ndarray | None:
        held, data = self.held_out, self.run.record.data
        if not held or not data.has_test_rows or file_fingerprint(path) not in data.file_fingerprints.values():
            return None
        was_scored = np.isin(rows, held.rows)
        is_whole = np.count_nonzero(was_scored) == len(held.rows)
        return was_scored if is_whole and np.allclose(predicted[was_scored], held.predictions) else None

    @property
    def conventions(self) -> Conventions:
        return self.run.record.data.reading
