import contextlib
import io
import json
import sys
from dataclasses import dataclass
from unittest import mock

import pytest
from hypothesis import settings

from evoann import processes
from evoann.cli.main import main
from evoann.scoring import outer_folds
from evoann.search import problem

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture(scope="session")
def cli():
    """Runs `evoann ARGUMENTS` in this process."""

    def run(*arguments):
        out, err, code = io.StringIO(), io.StringIO(), 0
        argv = mock.patch.object(sys, "argv", ["evoann", *map(str, arguments)])
        with argv, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                main()
            except SystemExit as stop:
                code = stop.code or 0
        return Outcome(code, out.getvalue(), err.getvalue())

    return run


@pytest.fixture(scope="session", autouse=True)
def start_processes():
    """Other processes take seconds to start, and know nothing of a test's mocks. Gives what starts them."""
    real = processes.start
    with mock.patch.object(processes, "start", lambda _: []):
        yield real


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    with mock.patch("os.fsync", lambda _: None):
        yield


@pytest.fixture(scope="module")
def no_reports():
    """Drawing a report takes longer than a small search. Gives the mock that stands in for it."""
    with (
        mock.patch("evoann.experiment.launch.write_report") as skipped,
        mock.patch("evoann.comparison.permutation.write_report", skipped),
    ):
        yield skipped


@pytest.fixture(scope="module")
def few_folds():
    """A test that is not about accuracy needs only three outer folds, and the first two inner ones."""
    every_fold = problem.inner_folds
    with (
        mock.patch.object(outer_folds, "FOLDS", 3),
        mock.patch.object(problem, "inner_folds", lambda *arguments: every_fold(*arguments)[:2]),
    ):
        yield
