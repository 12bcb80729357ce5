"""One backpropagation network as a scikit-learn estimator, on the search's own kernel."""

from numbers import Integral
from typing import Any, Self, cast, get_args

import numpy as np

from evoann.data.folds import assign_folds
from evoann.data.replicates import find_groups
from evoann.data.schema import Schema
from evoann.data.table import encode_target
from evoann.errors import EvoANNError, suggest, whole_number
from evoann.estimators.base import ModelClassifier, ModelEstimator, ModelRegressor
from evoann.families.dense.genome import Activation, DenseGenome, Trainer
from evoann.families.dense.network import DenseNetwork
from evoann.model.coding import fit_coding, parse_coding
from evoann.model.ensemble import Member, Model
from evoann.model.weights import Weights
from evoann.network.net import Net, coded_rows, compile_kernel
from evoann.network.starting import nguyen_widrow_start, random_start
from evoann.network.training import Stopping, train

TEXTBOOK_EXTRA_UNITS = 5  # textbooks give √(inputs + outputs) units, and from 1 to 10 more
TEXTBOOK_EPOCHS = 1000  # MATLAB's default
CHOICES = {"activation": get_args(Activation), "trainer": get_args(Trainer), "start": ("random", "nguyen-widrow")}


class _BP(ModelEstimator):
    def __init__(
        self,
        hidden: Any = (64,),
        *,
        activation: str = "relu",
        trainer: str = "adam",
        epochs: int = 200,
        batch_size: int = 32,
        learning_rate: float = 0.01,
        momentum: float = 0.9,
        weight_decay: float = 0.0,
        coding: str = "standard",
        start: str = "random",
        goal: float = 0.0,
        min_gradient: float = 0.0,
        validation_fraction: float = 0.0,
        patience: int = 6,
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.trainer = trainer
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.coding = coding
        self.start = start
        self.goal = goal
        self.min_gradient = min_gradient
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        genome = self._genome()
        rng = np.random.default_rng(whole_number("random_state", self._seed(), 0))
        X, y = self._training_data(X, y)
        schema = Schema.infer(X)
        values = schema.matrix(X)
        outputs, y = encode_target(y, self._task)
        rows = everything = np.arange(len(y))
        validation = None
        if self.validation_fraction:
            held = (
                assign_folds(
                    find_groups(values, y, schema.categorical).numbers, y, round(1 / self.validation_fraction), rng
                )
                == 0
            )
            if held.all():
                raise EvoANNError("validation_fraction needs at least 2 different rows. Set it to 0.")
            rows, validation = everything[~held], everything[held]
        if outputs.classes is None:
            outputs, targets = outputs.standardise(y)
        else:
            targets = np.eye(outputs.count, dtype=np.float32).take(y, axis=0)
        coding = fit_coding(
            self.coding, values, rows, np.arange(values.shape[1]), schema.categorical, targets.take(rows, 0)
        )
        units = (*genome.hidden, outputs.count)
        compile_kernel()
        net = Net(
            (len(coding.columns), *units), genome.activations, "squared" if outputs.classes is None else "softmax"
        )
        start = random_start(net.sizes, rng) if self.start == "random" else nguyen_widrow_start(net.sizes, rng)
        watched = self.goal or self.min_gradient or validation is not None
        stopping = Stopping(self.goal, self.min_gradient, validation, self.patience) if watched else None
        x = coded_rows(coding, values, everything)
        targets = np.ascontiguousarray(targets, np.float32)
        with np.errstate(all="ignore"):
            trained = train(net, genome, start, x, targets, rows, rng, stopping=stopping, momentum=self.momentum)
        if not np.isfinite(trained.weights).all():
            raise EvoANNError("Training diverged. Lower learning_rate, or use a coding that scales the inputs.")
        weights = Weights.from_flat(coding.columns, units, trained.weights)
        self.model_ = Model(
            schema, outputs, (Member(0, 1.0, coding, (DenseNetwork(genome.activations, weights.layers),)),)
        )
        self.weights_ = list(weights.layers)
        self.n_epochs_ = len(trained.curve)
        self.stop_reason_ = trained.reason
        self.error_curve_, self.validation_curve_ = trained.curve, np.array(trained.validation_curve)
        return self

    def _genome(self) -> DenseGenome:
        for name, known in CHOICES.items():
            value = getattr(self, name)
            if value not in known:
                raise EvoANNError(f"There is no {name} {value!r}. {suggest(value, known)}")
        try:
            parse_coding(str(self.coding))
        except ValueError as error:
            raise EvoANNError(f"There is no coding {self.coding!r}: {error}.") from None
        if not (self.learning_rate > 0 and 0 <= self.momentum < 1 and self.weight_decay >= 0):
            raise EvoANNError("learning_rate must be above 0, momentum from 0 to below 1, and weight_decay 0 or more.")
        if not 0 <= self.validation_fraction <= 0.5:
            raise EvoANNError(f"validation_fraction must be from 0 to 0.5, not {self.validation_fraction!r}.")
        whole_number("patience", self.patience)
        widths = (self.hidden,) if isinstance(self.hidden, Integral) else self.hidden
        hidden = tuple(whole_number("Each width in hidden", width) for width in widths)
        return DenseGenome(
            coding=self.coding,
            hidden=hidden,
            activations=(cast(Activation, self.activation),),
            trainer=cast(Trainer, self.trainer),
            epochs=whole_number("epochs", self.epochs),
            batch_size=whole_number("batch_size", self.batch_size),
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
        )


_DOC = """

    Parameters
    ----------
    hidden : the units in each hidden layer; () is a linear model.
    activation : "relu", "tanh" (tansig), "logistic" (logsig) or "silu".
    trainer : "adam", "sgd" (fixed rate and momentum), or the full-batch "lm" (Levenberg-Marquardt),
        "gdx" (momentum, adaptive rate) and "cgf" (Fletcher-Reeves).
    epochs, batch_size, learning_rate, momentum, weight_decay : Adam's rate warms up, then falls to zero.
    coding : of the inputs: "standard", "minmax" (onto [-1, 1]), "raw", or any other that a search space knows.
    start : "random" or "nguyen-widrow".
    goal, min_gradient : stop once the training error, or its gradient's norm, is this small.
    validation_fraction, patience : hold back one row in round(1 / fraction), stop after `patience` epochs
        without a new lowest error on them, and keep the weights of that lowest.
    random_state : the seed.

    Attributes
    ----------
    weights_ : a matrix for each layer: a row for each unit, with its bias last.
    error_curve_, validation_curve_ : each epoch's {error}.
    n_epochs_, stop_reason_ : how long training ran, and why it ended.
"""


class BPClassifier(_BP, ModelClassifier):
    __doc__ = "One network with a softmax output for each class." + _DOC.format(error="cross-entropy")


class BPRegressor(_BP, ModelRegressor):
    __doc__ = "One network with linear outputs." + _DOC.format(error="mean squared error of the standardised targets")


def plain_bp(task: str, inputs: int, outputs: int, seed: int = 0) -> _BP:
    """The untuned network that a GA-BP paper compares with: one hidden layer, and gradient descent with momentum."""
    estimator = BPClassifier if task == "classification" else BPRegressor
    units = round((inputs + outputs) ** 0.5) + TEXTBOOK_EXTRA_UNITS
    return estimator(
        units, activation="tanh", trainer="gdx", epochs=TEXTBOOK_EPOCHS, coding="minmax", random_state=seed
    )
