import subprocess
import sys
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from priorfit import InputError
from priorfit.tables.source import open_table

COLUMNS = {"x": [1.5, None, 3.0], "label": ["NA", " b ", None], "flag": [True, False, None]}
ROWS = [(1.5, "NA", True), (None, "b", False), (3, None, None)]

FRAMES = {
    "dict": dict,
    "arrays": lambda columns: {name: np.array(values) for name, values in columns.items()},
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "pandas": pd.DataFrame,
    "objects": lambda columns: pd.DataFrame(columns, dtype=object).fillna(np.nan),
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "arrow in pandas": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "categories": lambda columns: pd.DataFrame(columns).astype({"label": "category"}),
    "series": lambda columns: dict(pd.DataFrame(columns).items()),
}


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_every_frame_reads_alike(make):
    table = open_table(make(COLUMNS))
    assert table.kinds() == {"x": "number", "label": "text", "flag": "boolean"}
    assert table.read().rows() == ROWS


def test_pandas_without_pyarrow():
    program = f"""
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from priorfit.tables.source import open_table
frame = pd.DataFrame({COLUMNS!r})
for each in frame, frame.convert_dtypes(), frame.astype({{"label": "category"}}):
    assert open_table(each).read().rows() == {ROWS!r}
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ([1, 2.5, "3", Decimal("4.5"), np.float32(0.5), pd.NA], [1, 2.5, 3, 4.5, 0.5, None]),
        ([1, "?", 3], [1, None, 3]),
        (["1", "2", "10"], ["1", "2", "10"]),
        (["1.5", "2"], [1.5, 2]),
        ([1, "A", "B"], ["1", "A", "B"]),
        ([date(2024, 1, 2), pd.NaT], [date(2024, 1, 2), None]),
        (np.array([np.nan, 1], dtype=np.float16), [None, 1]),
        (np.ma.masked_equal([1, 2], 2), [1, None]),
        (pd.Categorical([2.0, None, 1.5]), ["2", None, "1.5"]),
        (pd.cut(pd.Series([1, 3]), [0, 2, 4]), ["(0, 2]", "(2, 4]"]),
        (pd.period_range("2024-01", periods=1, freq="M"), [date(2024, 1, 1)]),
        (range(2), [0, 1]),
    ],
)
def test_columns(column, values):
    assert open_table({"x": column}).read()["x"].to_list() == values


@pytest.mark.usefixtures("small_chunks")
def test_one_bad_cell_does_not_make_categories():
    with pytest.raises(InputError, match=r"row 901: column 'x' has 'oops'"):
        open_table({"x": [*map(str, range(900)), "oops"]}).read()


def test_numbers_as_text_do_not_depend_on_their_type():
    table = open_table({"float": [1.0, np.nan], "big": [2**63 + 1, 1], "flag": [True, False]})
    assert table.read(text=table.columns).row(0) == ("1", str(2**63 + 1), "true")


def test_odd_names():
    frame = pd.DataFrame([[1, 2, 3, 4, 5]], columns=[0, "^.*$", "twice", "twice", ("a", "b")])
    table = open_table(frame)
    assert table.read(["a b", "^.*$", "0"]).rows() == [(5, 2, 1)]
    with pytest.raises(InputError, match="2 columns of the table are named 'twice'"):
        table.read()


def test_numbers_are_neither_copied_nor_changed():
    values = np.arange(1000.0)
    for data in ({"x": values}, pd.DataFrame({"x": values}, copy=False)):
        assert np.shares_memory(next(open_table(data).batches())["x"].to_numpy(), values)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": [1, 2], "y": [1]}, "'x' has 2 but 'y' has 1"),
        ({"x": 1}, "flat list"),
        ({"x": [[1], [2]]}, "'x' cannot be read: it holds list"),
        ({"x": np.array([1j])}, "holds complex"),
        (pl.DataFrame({"x": [[1]]}), "holds List"),
        (np.ones((2, 2)), "must be a data frame"),
        ([], "empty"),
    ],
)
def test_what_is_no_table(data, message):
    with pytest.raises(InputError, match=message):
        open_table(data).read()
