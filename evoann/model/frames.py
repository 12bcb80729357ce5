"""Any library's data frame as a pandas one, so that its columns are matched by name."""

from typing import Any

import numpy as np
import pandas as pd


def as_pandas(table: Any) -> Any:
    """What has no named columns, such as a plain array, is given back as it is."""
    if type(table) is dict or (isinstance(table, np.ndarray) and table.dtype.names):
        return pd.DataFrame(table)
    if isinstance(table, pd.DataFrame | pd.Series | np.ndarray | list | tuple):
        return table
    import narwhals  # only those who use another library wait for it

    found = narwhals.from_native(table, pass_through=True, allow_series=True)
    found = found.collect() if isinstance(found, narwhals.LazyFrame) else found
    return found.to_pandas() if isinstance(found, narwhals.DataFrame | narwhals.Series) else table
