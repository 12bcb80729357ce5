"""Reads a lab's table as it was saved, and writes results that open safely in a spreadsheet."""

from evoann.tables.dataset import Dataset, load_dataset, read_table
from evoann.tables.samples import Samples, load_test, read_samples
from evoann.tables.source import BUILT_IN, Source, command_line
from evoann.tables.writing import write_table

__all__ = [
    "BUILT_IN",
    "Dataset",
    "Samples",
    "Source",
    "command_line",
    "load_dataset",
    "load_test",
    "read_samples",
    "read_table",
    "write_table",
]
