"""Reads a lab's table as it was saved: Source (the options) → Grid (cells) → Sheet (named columns) → Dataset."""

from evoann.reading.dataset import Dataset, load_dataset, read_table
from evoann.reading.samples import load_test, read_samples, reload_dataset
from evoann.reading.source import BUILT_IN, Source, command_line

__all__ = [
    "BUILT_IN",
    "Dataset",
    "Source",
    "command_line",
    "load_dataset",
    "load_test",
    "read_samples",
    "read_table",
    "reload_dataset",
]
