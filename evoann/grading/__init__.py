"""Grades samples without labels, by PCA and K-means or by average linkage (after Huang et al., 2017)."""

from evoann.grading.grades import Grading, grade

__all__ = ["Grading", "grade"]
