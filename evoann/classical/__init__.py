"""The textbook networks, as scikit-learn estimators after MATLAB's definitions. None scales its inputs."""

from evoann.classical.elman import ElmanClassifier
from evoann.classical.grnn import GRNNClassifier, GRNNRegressor, PNNClassifier
from evoann.classical.perceptron import PerceptronClassifier
from evoann.classical.rbf import RBFClassifier, RBFRegressor

__all__ = [
    "ElmanClassifier",
    "GRNNClassifier",
    "GRNNRegressor",
    "PNNClassifier",
    "PerceptronClassifier",
    "RBFClassifier",
    "RBFRegressor",
]
