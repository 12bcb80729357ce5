"""Times every command, estimator and function as a whole call, beside its nearest peer or its bare arithmetic.

    python benchmarks/everything.py [PART ...] [--tables NAME ...]

The four tables are simulated. Times are by the clock, on one core: the least of up to five calls, or one if it is long.
Where a peer needs scaled numbers with no gaps, both sides get them ready made. Budgets are small (see TABLES),
so the models that are predicted with, reported and exported are smaller than a default search's.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from functools import cached_property, partial
from itertools import count
from pathlib import Path

import numpy as np
import onnx  # noqa: F401 (so that no export is charged for it)
import optuna
import pandas as pd
from matplotlib.figure import Figure
from scipy.interpolate import RBFInterpolator
from scipy.optimize import least_squares
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, scale
from threadpoolctl import threadpool_limits

import evoann
from evoann import classical, inspection
from evoann.experiment import replay
from evoann.grading.clusters import kmeans_starts
from evoann.report import write_report
from evoann.search.warmup import warm_up
from evoann.storage.tables import write_table

# Rows, inputs, epochs of one network, and evaluations in a search.
TABLES = {
    "tiny": (78, 28, 200, 8),
    "wide": (60, 5_000, 20, 2),
    "middling": (5_000, 50, 20, 2),
    "large": (200_000, 30, 1, 1),
}
UNITS = 4
# As commands, these add only their start-up to their functions, so one table is enough.
SEARCHING = ("search", "resume", "replay", "validate", "compare")


class Case:
    """A table of concentrations with a label and a value to learn. The large one has categories and gaps."""

    def __init__(self, name, folder):
        rows, inputs, self.epochs, self.evaluations = TABLES[name]
        random = np.random.default_rng(8)
        logs = random.normal(size=(rows, inputs))
        self.value = logs[:, 0] + logs[:, 1] * logs[:, 2] + random.normal(0, 0.3, rows)
        self.label = np.where(self.value > 0, "good", "bad")
        self.frame = pd.DataFrame(np.exp(logs / 2).round(4)).add_prefix("peak")
        if name == "large":
            self.frame = self.frame.mask(random.random(logs.shape) < 0.02)
            for column in self.frame.columns[-3:]:
                self.frame[column] = pd.Categorical(random.choice(["clay", "loam", "sand"], rows))
        numbers = pd.get_dummies(self.frame, drop_first=True, dtype=float)
        self.x = np.ascontiguousarray(scale(numbers.fillna(numbers.median())))
        self.name, self.file = name, folder / f"simulated-{name}.csv"
        self._paths = (folder / f"{name}-{number}" for number in count())
        write_table(self.frame.assign(label=self.label), self.file)

    def new_path(self, suffix=""):
        return next(self._paths).with_suffix(suffix)

    @cached_property
    def run(self):
        out, budget = self.new_path(), {"n_evaluations": self.evaluations, "n_jobs": 1}
        self.search_seconds = seconds(lambda: evoann.run_search(self.file, target="label", out=out, **budget), 1)
        return evoann.open_run(out)


def seconds(work, most=5):
    times = []
    while len(times) < most and sum(times) < 0.25:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def fit(model, x, y, predict=False):
    return seconds(lambda: model.fit(x, y).predict(x[:200]) if predict else model.fit(x, y))


# Each part yields a job, its peer, and the seconds of both. Text in their place says why there is no figure.


def trainers(case):
    x, y, epochs = case.x, case.label, case.epochs
    ours = partial(evoann.BPClassifier, UNITS, activation="tanh", epochs=epochs, random_state=0)
    mlp = partial(MLPClassifier, (UNITS,), "tanh", max_iter=epochs, tol=0, n_iter_no_change=epochs, random_state=0)
    for trainer, peer, settings in (
        ("adam", "MLP, adam", {"batch_size": 32}),
        ("sgd", "MLP, sgd", {"solver": "sgd", "batch_size": 32}),
        ("gdx", "MLP, full-batch sgd", {"solver": "sgd", "batch_size": len(x)}),
        ("cgf", "MLP, lbfgs", {"solver": "lbfgs"}),
    ):
        yield f"`BPClassifier`, {trainer}", peer, fit(ours(trainer=trainer), x, y), fit(mlp(**settings), x, y)
    model = evoann.BPRegressor(UNITS, activation="tanh", trainer="lm", epochs=min(epochs, 10), random_state=0)
    took = fit(model, x, case.value)
    yield (
        "`BPRegressor`, lm",
        "SciPy's `least_squares`",
        took,
        seconds(lambda: marquardt(x, case.value, model.n_epochs_)),
    )


def marquardt(x, y, steps):
    """The same network, with its exact Jacobian."""
    x = np.column_stack([x, np.ones(len(x))])

    def hidden(weights):
        return np.tanh(x @ weights[UNITS + 1 :].reshape(-1, UNITS))

    def jacobian(weights):
        slopes = (1 - (units := hidden(weights)) ** 2) * weights[1 : UNITS + 1]
        return np.hstack([x[:, -1:], units, (x[:, :, None] * slopes[:, None]).reshape(len(x), -1)])

    start = np.random.default_rng(0).normal(0, x.shape[1] ** -0.5, 1 + UNITS * (1 + x.shape[1]))
    least_squares(lambda each: each[0] + hidden(each) @ each[1 : UNITS + 1] - y, start, jacobian, max_nfev=steps + 1)


def networks(case):
    x, spread = case.x, case.x.shape[1] ** 0.5
    gamma = np.log(2) / spread**2
    exact = len(x) <= classical.rbf.MAX_ROWS
    peer = exact and seconds(lambda: RBFInterpolator(x, case.value, kernel="gaussian", epsilon=gamma**0.5)(x[:200]))
    for model, y in ((classical.RBFClassifier, case.label), (classical.RBFRegressor, case.value)):
        took = fit(model(spread), x, y, predict=True) if exact else "past its limit of rows"
        yield f"`{model.__name__}`, fit and 200 rows", "SciPy's `RBFInterpolator`", took, peer
    bare = seconds(lambda: (kernel := rbf_kernel(x[:200], x, gamma)) @ case.value / kernel.sum(axis=1))
    for model, y in (
        (classical.GRNNClassifier, case.label),
        (classical.GRNNRegressor, case.value),
        (classical.PNNClassifier, case.label),
    ):
        yield (
            f"`{model.__name__}`, fit and 200 rows",
            "`rbf_kernel` and a product",
            fit(model(spread), x, y, True),
            bare,
        )
    epochs = 5 * case.epochs
    mlp = MLPRegressor(
        hidden_layer_sizes=(10, 10),
        activation="tanh",
        solver="sgd",
        batch_size=len(x),
        max_iter=epochs,
        n_iter_no_change=epochs,
    )
    took = fit(classical.ElmanClassifier(epochs=epochs), x, case.label)
    yield "`ElmanClassifier`", "two-layer MLP, full-batch sgd", took, fit(mlp, x, case.value)
    took = fit(model := classical.PerceptronClassifier(), x, case.label)
    peer = Perceptron(max_iter=model.n_iter_, tol=None)
    yield "`PerceptronClassifier`", "`Perceptron`, equal epochs", took, fit(peer, x, case.label)


def evolving(case):
    for kind, y, weights, space in (
        (evoann.EvoANNRegressor, case.value, "inherited", None),
        (evoann.EvoANNClassifier, case.label, "inherited", None),
        (evoann.EvoANNClassifier, case.label, "initial", "ga-bp"),
        (evoann.EvoANNClassifier, case.label, "evolved", "evolved"),
    ):
        model = kind(n_evaluations=2 * case.evaluations, search_space=space, n_jobs=1, random_state=0)
        took = fit(model, case.frame, y)
        yield (
            f"`{kind.__name__}`, {weights} weights",
            "its evaluations, before the refit",
            took,
            model.history_["seconds"].sum(),
        )


def tables(case):
    pandas, frame = seconds(lambda: pd.read_csv(case.file)), case.frame[:50_000]
    yield "`load_dataset`", "`read_csv`", seconds(lambda: evoann.load_dataset(case.file, target="label")), pandas
    yield "`read_table`", "`read_csv`", seconds(lambda: evoann.read_table(case.file)), pandas
    out = case.new_path(".csv")
    took = seconds(lambda: write_table(frame, out))
    yield "`write_table`, up to 50,000 rows", "`to_csv`", took, seconds(lambda: frame.to_csv(out, index=False))


def explaining(case):
    x, model = case.x, LogisticRegression().fit(case.x, case.label)
    peer = seconds(lambda: permutation_importance(model, x, case.label, n_repeats=1, max_samples=min(len(x), 4096)))
    yield "`sensitivity`", "`permutation_importance`, one repeat", seconds(lambda: evoann.sensitivity(model, x)), peer
    peer = seconds(lambda: partial_dependence(model, x[:64], [0], grid_resolution=25))
    yield "`response_curves`", "`partial_dependence`", seconds(lambda: evoann.response_curves(model, x, 0)), peer
    pipeline = make_pipeline(MinMaxScaler(), PCA(2), KMeans(4, n_init=kmeans_starts(len(x)), random_state=0))
    yield (
        "`grade`",
        "scaler, PCA and K-means, equal starts",
        seconds(lambda: evoann.grade(x, 4)),
        seconds(lambda: pipeline.fit(x)),
    )


def predicting(case):
    model, forest = case.run.model(), RandomForestClassifier(random_state=0).fit(case.x[:1000], case.label[:1000])
    many = np.arange(min(1_000_000, 30_000_000 // case.frame.shape[1])) % len(case.x)
    for size, rows in (("one row", [0]), ("a million rows, or 30 million cells", many)):
        frame, peer = case.frame.iloc[rows], seconds(partial(forest.predict_proba, case.x[rows]))
        yield f"`predict_proba`, {size}", "a forest of 100 trees", seconds(partial(model.predict_proba, frame)), peer
        took = seconds(partial(evoann.predict, case.run, frame))
        yield f"`predict` with sets and domain, {size}", "a forest of 100 trees", took, peer


def searching(case):
    run, copy, each = case.run, case.new_path(), "an estimator's fit for each search"
    search, searches = case.search_seconds, len(run.result["work"])
    one = fit(evoann.EvoANNClassifier(n_evaluations=case.evaluations, n_jobs=1, random_state=0), case.frame, case.label)
    yield "`run_search`, with its report", each, search, searches * one
    yield "`replay`", "the first search", seconds(lambda: replay(run.folder, out=copy, n_jobs=1), 1), search
    took = seconds(lambda: evoann.resume(copy, n_evaluations=2 * case.evaluations, n_jobs=1), 1)
    yield "`resume`, to twice the evaluations", "the first search", took, search
    yield (
        "`validate`, one shuffle",
        each,
        seconds(lambda: evoann.validate(run.folder, 1, n_jobs=1)),
        2 * (searches - 1) * one,
    )


def comparing(case):
    start = time.perf_counter()
    result = evoann.compare(case.file, target="label", max_features=5, time_budget=2, seeds=1, n_jobs=1).result
    took, folds = time.perf_counter() - start, 1 if result["scored_on"]["method"] == "hold-out" else 5
    fits = folds * sum(each["seconds"] for each in result["methods"].values())
    yield "`compare`, five inputs", "its seven methods' fits", took, fits


def results(case):
    run = case.run
    peer = seconds(lambda: dict(np.load(run.folder / "model.npz")))
    yield (
        "`open_run` and `load`",
        "`numpy.load`",
        seconds(lambda: evoann.load(evoann.open_run(run.folder).folder)),
        peer,
    )
    took = seconds(lambda: inspection.Genomes(run.folder).top())
    yield "`inspection.Genomes`", "reading the history", took, seconds(lambda: evoann.open_run(run.folder).history())
    took, figures = seconds(lambda: write_report(run)), len(inspection.figures(run))
    yield "`write_report`", "as many plain matplotlib figures", took, figures * seconds(plain_figure)
    weights = np.random.default_rng(0).normal(size=run.model().n_weights)
    peer = seconds(lambda: np.savetxt(case.new_path(".txt"), weights))
    for suffix in (".py", ".onnx", ".csv"):
        took = seconds(lambda suffix=suffix: evoann.export(run, None, case.new_path(suffix)))
        yield f"`export` to {suffix}", "`savetxt` of the weights", took, peer
    trials = evoann.to_optuna(run).trials
    peer = seconds(lambda: optuna.create_study().add_trials(trials))
    yield "`to_optuna`", "adding ready-made trials", seconds(lambda: evoann.to_optuna(run)), peer


def plain_figure():
    (figure := Figure()).subplots().plot(range(20))
    figure.savefig(io.StringIO(), format="svg")


def python(*arguments):
    """Seconds of one new process."""
    start, threads = time.perf_counter(), {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True, env=os.environ | threads)
    return time.perf_counter() - start


def commands(case):
    run, table, out = case.run.folder, [case.file, "--target", "label"], case.new_path
    reading = "a script that reads the file", python("-c", f"import pandas; pandas.read_csv({str(case.file)!r})")
    starting = "`import pandas`", python("-c", "import pandas")
    fitting = (
        "importing scikit-learn's MLP and pyplot",
        python("-c", "import sklearn.neural_network, matplotlib.pyplot"),
    )
    for (peer, took), *words in (
        (starting, "--help"),
        (reading, "check", *table),
        (fitting, "search", *table, "--evaluations", case.evaluations, "--jobs", 1, "--out", (new := out())),
        (fitting, "resume", new, "--evaluations", 2 * case.evaluations, "--jobs", 1),
        (fitting, "replay", run, "--jobs", 1, "--out", out()),
        (fitting, "validate", run, "--permutations", 1, "--jobs", 1),
        (("its `--time`", 3), "compare", *table, "--time", 3, "--seeds", 1, "--jobs", 1, "--out", out()),
        (starting, "runs", run.parent),
        (starting, "inspect", run),
        (fitting, "report", run),
        (reading, "predict", run, case.file, "--out", out(".csv")),
        (starting, "export", run, "--out", out(".py")),
        (fitting, "grade", case.file, "--grades", 4),
    ):
        skip = words[0] in SEARCHING and case.name != "tiny"
        yield f"`evoann {words[0]}`", peer, "as its function" if skip else python("-m", "evoann", *words), took


PARTS = {
    part.__name__: part
    for part in (trainers, networks, evolving, tables, explaining, predicting, searching, comparing, results, commands)
}


def cell(ours, theirs):
    if isinstance(ours, str):
        return ours
    return " / ".join(f"{1000 * each:,.{0 if each >= 0.01 else 1}f}" for each in (ours, theirs))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    warnings.simplefilter("ignore")  # so few epochs do not converge
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    warm_up()
    sizes = [f"{name}, {TABLES[name][0]:,} × {TABLES[name][1]:,}" for name in arguments.tables]
    print("Milliseconds on simulated tables: evoann / its peer.\n")
    print(f"| job | peer | {' | '.join(sizes)} |\n|---|---|{'---|' * len(sizes)}")
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        cases = [Case(name, Path(folder)) for name in arguments.tables]
        for part in arguments.parts or PARTS:
            rows = defaultdict(list)
            for case in cases:
                for job, peer, ours, theirs in PARTS[part](case):
                    rows[job, peer].append(cell(ours, theirs))
            for names, cells in rows.items():
                print(f"| {' | '.join([*names, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
