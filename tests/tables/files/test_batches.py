"""Many chunks and many files give what one would."""

import csv
import gzip
import io
import sys
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from priorfit import InputError
from priorfit.tables.source import open_table

pytestmark = pytest.mark.usefixtures("small_chunks")
reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

INTEGERS = "x,y\n" + "".join(f"{n},{n}\n" for n in range(1000))


@pytest.mark.parametrize(("separator", "late"), [(",", "2.5"), (";", "2,5"), ("\t", "2,5")])
def test_a_decimal_first_met_late(saved, separator, late):
    table = saved(INTEGERS.replace(",", separator) + f"{late}{separator}1\n")
    assert len(list(table.batches())) > 5
    assert table.read()["x"].to_list() == [*range(1000), 2.5]


def test_an_ambiguous_number_first_met_late(saved):
    with pytest.raises(InputError, match=r"line 1002.*'1\.234'"):
        saved(INTEGERS.replace(",", ";") + "1.234;1\n").read()


def test_a_column_that_starts_empty_takes_the_kind_of_its_first_values(saved):
    table = saved("x,a,b,c\n" + "1,,NA,\n" * 1000 + "2,word,2.5,\n")
    assert table.kinds() == {"x": "number", "a": "text", "b": "number", "c": "text"}
    assert table.read().row(-1) == (2, "word", 2.5, None)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_an_accent_first_met_late(saved, encoding):
    content = "x,y\r\n" + "plain,1\r\n" * 500 + "été €,2\r\n" * 500
    table = saved(content.encode(encoding))
    assert table.read()["x"].to_list() == ["plain"] * 500 + ["été €"] * 500
    assert table.place(999).endswith("line 1001")


@pytest.mark.parametrize("row", ["700,oops", "700", "700,1,2", '700,"1'])
@pytest.mark.parametrize("columns", [["y"], ["x", "y"]])
def test_a_late_fault_names_its_line(saved, row, columns):
    content = "A title\n\n" + INTEGERS.replace("700,700", "\n" + row)
    with pytest.raises(InputError, match=r"table\.csv, line 705:"):
        saved(content).read(columns)


def test_a_truncated_archive_is_refused(saved):
    with pytest.raises(InputError, match=r"table\.csv\.gz, line \d+: the file is damaged"):
        saved(gzip.compress(INTEGERS.encode())[:-300], "table.csv.gz").read()


@pytest.fixture
def parts(tmp_path):
    rng = np.random.default_rng(3)
    whole = pl.DataFrame({"x": rng.normal(size=500), "code": ["A"] * 100 + ["007", "1"] * 200})
    whole[:200].write_csv(tmp_path / "part[0].csv")
    whole[:0].write_csv(tmp_path / "part[1].csv")
    whole[200:300].select("code", "x").write_csv(tmp_path / "part[2].tsv", separator="\t")
    whole[300:].write_parquet(tmp_path / "part[3].parquet")
    return whole


def test_files_of_any_format_join_by_column_name(tmp_path, parts):
    table = open_table(str(tmp_path / "part*"))
    assert_frame_equal(table.read(), parts, check_exact=True)
    assert_frame_equal(open_table(table.paths).read(), parts, check_exact=True)
    assert table.place(200).endswith("part[2].tsv, line 2")
    assert table.place(420).endswith("part[3].parquet, row 121")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("part[4].csv", "x,other\n1,2\n", r"part\[4\].csv differs.*lacks 'code' and adds 'other'"),
        ("part[4].csv", "x,code\nhigh,A\n", r"part\[4\].csv, line 2.*'high'"),
        ("part[4].parquet", "PAR1 and no more", r"part\[4\].parquet is damaged"),
    ],
)
def test_a_bad_part_is_named(tmp_path, parts, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        open_table(str(tmp_path / "part*")).read()


def test_no_such_file(tmp_path):
    with pytest.raises(InputError, match="No file"):
        open_table(tmp_path / "*.csv")
    with pytest.raises(InputError, match="is a folder"):
        open_table(tmp_path)


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(INTEGERS.encode())))
    table = open_table("-")
    assert table.read().height == table.read().height == 1000
    assert table.place(3) == "standard input, line 5"


@reusing_fixtures
@given(
    rows=st.lists(
        st.tuples(st.floats(allow_nan=False), st.text('ab é,;"\n', max_size=40)),
        min_size=1,
        max_size=60,
    ),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_python_writes_is_read_back(saved, rows, separator, quoting):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, quoting=quoting).writerows([("x", "label"), *rows])
    table = saved(file.getvalue(), text=["label"], decimal=".")
    assert table.read().rows() == [(x, label.strip() or None) for x, label in rows]
    assert table.read(["x"]).height == len(rows)


@reusing_fixtures
@given(
    st.lists(
        st.sampled_from([*b'12.,,;\n\n"\r \t-%\0\xe9x']).map(lambda letter: bytes([letter]))
        | st.sampled_from([b"NA", b"1/2/2024", b"Total", b"12:30", b"x,y\n1,2\n"]),
        max_size=40,
    )
)
def test_any_bytes_give_a_table_or_a_clear_error(saved, pieces):
    with suppress(InputError):
        table = saved(b"".join(pieces))
        assert table.read().columns == table.columns


@pytest.mark.parametrize(("group", "heights"), [(20, {40}), (60, {60}), (360, {100, 60})])
def test_parquet_is_cut_at_its_row_groups(group, heights, small_chunks, tmp_path):
    table = pl.DataFrame({"x": range(360)}).cast(float)
    table.to_pandas().to_parquet(tmp_path / "groups.parquet", row_group_size=group)
    batches = list(open_table(tmp_path / "groups.parquet").batches())
    assert {batch.height for batch in batches} == heights
    assert pl.concat(batches).equals(table)
