"""What the study scripts share: repeated splits scored over rows, simulated tables, figures and a command line."""

from evoann.studies import figures, simulated
from evoann.studies.models import Coded, MostSensitive, Tuned
from evoann.studies.regression import MEASURES, compare_regressors, least_input, relative_errors
from evoann.studies.script import Study, run
from evoann.studies.splits import HeldOut, Score, Splits, auc, positive_score

__all__ = [
    "MEASURES",
    "Coded",
    "HeldOut",
    "MostSensitive",
    "Score",
    "Splits",
    "Study",
    "Tuned",
    "auc",
    "compare_regressors",
    "figures",
    "least_input",
    "positive_score",
    "relative_errors",
    "run",
    "simulated",
]
