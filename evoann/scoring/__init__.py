"""Judging predictions: metrics, their intervals, the baselines to beat, and the outer folds."""
