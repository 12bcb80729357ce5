"""Predictions for new samples, with how far each can be trusted. Needs neither scikit-learn nor numba."""

from evoann.prediction.frame import predict

__all__ = ["predict"]
