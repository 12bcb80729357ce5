"""The methods that the yardstick scores, each a function of (classify, seconds)."""

from functools import partial
from tempfile import TemporaryDirectory

from pls import TunedPLS
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import evoann


def prepared(model):
    numbers = (
        make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
        make_column_selector(dtype_include="number"),
    )
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(make_column_transformer(numbers, remainder=categories), model)


def forest(classify, _):
    return prepared((RandomForestClassifier if classify else RandomForestRegressor)(300, random_state=0))


def flaml(classify, seconds):
    from flaml import AutoML

    goal = {"task": "classification", "metric": "log_loss"} if classify else {"task": "regression", "metric": "rmse"}
    return prepared(AutoML(time_budget=seconds, n_jobs=1, seed=0, verbose=0, **goal))


class TunedMLP(BaseEstimator):
    """Optuna's TPE around scikit-learn's MLP: 5-fold validation, and the best trial refitted."""

    def __init__(self, classify, seconds):
        self.classify, self.seconds = classify, seconds

    def network(self, trial):
        settings = {
            "hidden_layer_sizes": [trial.suggest_int("width", 4, 128, log=True)] * trial.suggest_int("depth", 1, 3),
            "alpha": trial.suggest_float("alpha", 1e-4, 10, log=True),
            "learning_rate_init": trial.suggest_float("rate", 3e-4, 3e-2, log=True),
            "max_iter": trial.suggest_int("epochs", 30, 300, log=True),
            "random_state": 0,
        }
        if self.classify:
            return MLPClassifier(**settings)
        return TransformedTargetRegressor(MLPRegressor(**settings), transformer=StandardScaler())

    def fit(self, x, y):
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        folds = (StratifiedKFold if self.classify else KFold)(5, shuffle=True, random_state=0)
        score = partial(
            cross_val_score, cv=folds, scoring="neg_log_loss" if self.classify else "neg_mean_squared_error"
        )
        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
        study.optimize(lambda trial: score(self.network(trial), x, y).mean(), timeout=self.seconds)
        self.best_ = self.network(study.best_trial).fit(x, y)
        return self

    def predict(self, x):
        return self.best_.predict(x)

    def predict_proba(self, x):
        return self.best_.predict_proba(x)


class Operon(BaseEstimator):
    """Symbolic regression with up to 50 nodes, chosen from its front by BIC. Predictions stay in the training range."""

    def __init__(self, seconds):
        self.seconds = seconds

    def fit(self, X, y):
        from pyoperon.sklearn import SymbolicRegressor

        search = SymbolicRegressor(
            "add,sub,mul,aq,square,tanh,constant,variable",
            objectives=["r2", "length"],
            model_selection_criterion="bayesian_information_criterion",
            max_length=50,
            optimizer_iterations=3,
            population_size=300,
            generations=10**6,
            max_evaluations=10**9,
            max_time=max(round(self.seconds), 1),
            n_threads=1,
            random_state=0,
        )
        self.model_ = TransformedTargetRegressor(search, transformer=StandardScaler()).fit(X, y)
        self.range_ = y.min(), y.max()
        return self

    def predict(self, X):
        return self.model_.predict(X).clip(*self.range_)


class AutoGluon(BaseEstimator):
    """Its default models, each bagged over five folds, and their weighted ensemble."""

    def __init__(self, classify, seconds):
        self.classify, self.seconds = classify, seconds

    def fit(self, x, y):
        from autogluon.tabular import TabularPredictor

        self.folder_ = TemporaryDirectory()
        kind = ("binary" if y.max() == 1 else "multiclass") if self.classify else "regression"
        metric, every_class = "log_loss" if self.classify else "rmse", {"label_count_threshold": 1}
        self.model_ = TabularPredictor("_y", kind, metric, self.folder_.name, verbosity=0, learner_kwargs=every_class)
        one_core = {"num_cpus": 1, "ag_args_ensemble": {"fold_fitting_strategy": "sequential_local"}}
        seconds = max(self.seconds, 5)  # with less, it may finish no model
        self.model_.fit(x.assign(_y=y), time_limit=seconds, num_bag_folds=5, num_stack_levels=0, **one_core)
        return self

    def predict(self, x):
        return self.model_.predict(x).to_numpy()

    def predict_proba(self, x):
        return self.model_.predict_proba(x).to_numpy()


def evolved(classify, seconds, **settings):
    kind = evoann.EvoANNClassifier if classify else evoann.EvoANNRegressor
    return kind(time_budget=seconds, n_jobs=1, random_state=0, **settings)


METHODS = {
    "forest": forest,
    "flaml": flaml,
    "autogluon": AutoGluon,
    "pls": lambda classify, _: TunedPLS(classify),
    "optuna-mlp": lambda classify, seconds: prepared(TunedMLP(classify, seconds)),
    "evoann": evolved,
    "evoann-optuna": partial(evolved, strategy="optuna"),
    "evoann-random": partial(evolved, strategy="random"),
    "small": partial(evolved, max_weights=30),
    "small-optuna": partial(evolved, max_weights=30, strategy="optuna"),
    "small-random": partial(evolved, max_weights=30, strategy="random"),
    "operon": lambda _, seconds: prepared(Operon(seconds)),
    "evoann-ga-bp": partial(evolved, search_space="ga-bp"),
    "evoann-evolved": partial(evolved, search_space="evolved"),
}
