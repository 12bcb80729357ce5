"""A data frame as a Parquet file, so that it is read by the same rules as any file, and a run can keep it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.schema import as_pandas
from evoann.errors import EvoANNError

FRAME_FILES = {"path": "table.parquet", "test": "test.parquet"}  # by their role in a run


@contextmanager
def as_file(data: Any, role: str = "path") -> Iterator[Any]:
    """For a frame, the path of a temporary file. Anything else is given back as it is."""
    frame = as_pandas(data)
    if not isinstance(frame, pd.DataFrame):
        yield data
        return
    with TemporaryDirectory() as folder:
        path = Path(folder, FRAME_FILES[role])
        _flat(frame).to_parquet(path, index=False)
        yield path


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """With text for names, mixed cells and non-detects.

    An index that has a name, or holds text, is a column like any other.
    """
    frame = frame.set_axis(frame.columns.map(str), axis=1)
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        lone = frame.index.nlevels == 1 and not frame.index.name and "id" not in frame
        index = frame.index.to_frame(index=False, **({"name": "id"} if lone else {})).rename(columns=str)
        frame = pd.concat(
            [index[index.columns.difference(frame.columns, sort=False)], frame.reset_index(drop=True)], axis=1
        )
    if frame.columns.has_duplicates:
        raise EvoANNError(f"The column name {frame.columns[frame.columns.duplicated()][0]!r} is repeated. Rename one.")
    if not frame.size:
        raise EvoANNError(f"The data frame has the shape {frame.shape}. Give one with rows and columns.")
    non_detects = frame.select_dtypes("floating").eq(-np.inf).any()
    texts = [name for name, kind in frame.dtypes.items() if kind.kind not in "biufM" or non_detects.get(name)]
    categories = frame.select_dtypes("category").columns
    frame = frame.astype(dict.fromkeys(texts, "string")).replace({name: {"-inf": "n.d."} for name in texts})
    return frame.astype(dict.fromkeys(categories, "category"))
