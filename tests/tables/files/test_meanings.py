"""Tables that parse cleanly, but would be fitted as something that their owner does not mean."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import priorfit as pf
from priorfit import InputError
from priorfit.tables.files.writing import write_csv
from priorfit.tables.source import ReadOptions, open_table
from priorfit.workflow.curve_predictions import curve_frames

SALES = "N,1,9\nN,2,8\nN,3,7.1\n{}S,4,6\nS,5,5.1\nS,6,4\n{}"


@pytest.fixture
def masses(tmp_path):
    def save(unit):
        path = tmp_path / f"masses-{len(list(tmp_path.iterdir()))}.csv"
        path.write_text("mass,price\n" + "".join(f"{n}{unit},{10 * n + n % 2}\n" for n in range(5)))
        return path

    return save


@pytest.mark.parametrize(
    "units", [(" kg", " g"), ("", " kg", " g"), ("$", "€"), ("%", ""), ("", "%")]
)
def test_files_in_different_units_are_refused(masses, units):
    with pytest.raises(InputError, match=r"'mass' has .* in .*masses.*, but .* one unit"):
        pf.fit("price", list(map(masses, units)))


def test_a_model_keeps_its_units(masses, tmp_path):
    pf.fit("price", masses("")).update(masses(" kg")).save(tmp_path / "model")
    fit = pf.load(tmp_path / "model")
    assert fit.predict(masses(" kg")).equals(fit.predict({"mass": range(5)}))
    for use in (fit.predict, fit.update):
        with pytest.raises(InputError, match=r"has g in .*, but kg in the fitted rows"):
            use(masses(" g"))


def test_a_fraction_in_memory_goes_with_percentages(masses):
    fit = pf.fit("price", percents := masses("%"))
    assert fit.predict(percents).equals(fit.predict({"mass": np.arange(5) / 100}))


def test_codes_in_a_later_file_are_not_taken_for_numbers(tmp_path):
    paths = tmp_path / "1.csv", tmp_path / "2.csv"
    paths[0].write_text("zip,y\n10001,1\n94110,2\n10001,3\n")
    paths[1].write_text("zip,y\n02134,4\n02134,5\n")
    with pytest.raises(InputError, match=r"leading zeros in .*2.csv.*--text 'zip'"):
        pf.fit("y ~ zip", paths)
    as_text = pf.fit("y ~ zip", paths, reading=ReadOptions(text="zip"))
    assert as_text.coef == pytest.approx(pf.fit("y ~ zip", paths[::-1]).coef)


@pytest.mark.parametrize(
    "last",
    [
        "All,21,39.2",
        "All,3.5,6.5",
        "Total (6),21,39.2",
        "Both,21,39.2",
        "Total sales,21,$39.21",
        "All regions,21,0.5",
        "Mean,3.5,6.5",
        "Count,6,6\nMean,3.5,6.5\nSD,1.9,1.9",
    ],
)
def test_a_last_row_of_totals_under_other_names(saved, last):
    table = saved("region,ads,sales\n" + SALES.format("", last))
    assert table.read()["ads"].to_list() == [1, 2, 3, 4, 5, 6]
    assert "as a row of" in table.notes[0]


@pytest.mark.parametrize(
    "subtotals",
    [
        ("N Total,6,24.1\n", "S Total,15,15.1\nGrand Total,21,39.2\n"),
        ("N Average,2,8.03\n", "S Average,5,5.03\n"),
        ("Subtotal,6,24.1\n", "Subtotal,15,15.1\n"),
        ("Total,6,24.1\n", "Total,15,15.1\n"),
        ("Total N,6,24.1\n", ""),
        ("Subtotal,0.25,$24.1\n", "Subtotal,0.5,$15.1\n"),
        ("Total,6,0.25\n", "Total,15,0.5\n"),
        ("Total,15,15.1\n", ""),
    ],
)
def test_subtotals_are_refused_unless_they_are_called_data(saved, subtotals):
    text = "region,ads,sales\n" + SALES.format(*subtotals)
    with pytest.raises(InputError, match=r"subtotals among .*--footer-rows 0"):
        saved(text).read()
    assert saved(text, footer_rows=0).read(["ads"]).height == text.count("\n") - 1


@pytest.mark.parametrize(
    "rows",
    [
        "HDL,1,50\nLDL,1,100\nTotal cholesterol,1,180\nHDL,2,55\nLDL,2,90\nTotal cholesterol,2,170",
        "Shell,3,4\nBP,4,5\nTotal,5,7\nEsso,1,2",
        "a,1,\nb,1,\nc,1,\nd,3,",
        "Poor,1,2\nGood,2,1\nAverage,3,3\nGood,5,4\nAverage,2,2\nPoor,1,1",
        "Poor,1,2\nGood,2,1\nAverage,3,3",
        "Bilirubin,1,3\nAlbumin,2,5\nTotal Bilirubin,4,9\nUrea,5,10",
        "BP,1,2\nEsso,2,5\nTotal,3,4\nBP,1,1\nTotal,5,3\nTotal,2,2\nBP,4,4",
        f"a,1,{'9' * 400}\nb,2,5\nMean,4,1",
        "Ann,1,2\nBo,2,5\nMin,4,1\nMax,3,3",
        "all,1,2\nsome,2,5\nall,3,4",
    ],
)
def test_rows_that_only_resemble_totals_are_kept(saved, rows):
    assert saved("name,x,y\n" + rows).read().height == rows.count("\n") + 1


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("New York\nSan Jose\nBoston", ["New York", "San Jose", "Boston"]),
        ("2000 g\n500 g", [2000, 500]),
        ("5 Jan 2024\n6 Jan 2024", [date(2024, 1, 5), date(2024, 1, 6)]),
    ],
)
def test_one_column_with_spaces_in_its_cells(saved, cells, expected):
    assert saved(f"x\n{cells}\n").read().to_dict(as_series=False) == {"x": expected}


def test_a_title_of_one_word_above_columns_of_spaces(saved):
    assert saved("Results\nx y\n1 2\n3e0 4e0\n").read().rows() == [(1, 2), (3, 4)]


@pytest.mark.parametrize(("cell", "form"), [("1/15/55", "%m/%d/%y"), ("15-Jan-55", "%d-%b-%y")])
def test_a_century_is_not_guessed(saved, cell, form):
    text = f"born,y\n{cell.replace('55', '91')},1\n{cell},2\n"
    with pytest.raises(InputError, match=r"line 3.*century"):
        saved(text).read()
    assert saved(text, date_format=form).read()["born"].dt.year().to_list() == [1991, 2055]


def test_a_year_is_not_taken_for_a_day(saved):
    text = "day,y\n" + "".join(f"24-03-{day:02} 12:00,{day}\n" for day in range(1, 9))
    with pytest.raises(InputError, match="the day or the year may come first"):
        saved(text).read()
    assert saved(text, date_format="%y-%m-%d %H:%M").read()["day"][7].date() == date(2024, 3, 8)
    assert saved("day\n30/12/23\n31/12/23\n01/01/24\n").read()["day"][2] == date(2024, 1, 1)


def test_rows_of_units_must_agree(tmp_path):
    for unit in ("kg", "[kg]", "g"):
        (tmp_path / f"{len(unit)}.csv").write_text(f"x,y\n{unit},m\n1,2\n2,4\n3,7\n")
    assert pf.fit("y", tmp_path / "[24].csv").rows == 6
    with pytest.raises(InputError, match=r"'x' has kg in .*, but g in"):
        pf.fit("y", tmp_path / "*.csv")


def test_a_saved_curve_keeps_its_unit(masses, run, tmp_path):
    run("curve", masses(" kg"), "mass", "price", "--save", tmp_path / "curve")
    with pytest.raises(InputError, match="but kg in the fitted rows"):
        next(
            curve_frames(
                pf.load(tmp_path / "curve"), open_table(masses(" g")), level=0.9, noise=True
            )
        )


def test_a_pandas_index_is_no_column_in_arrow():
    table = pa.Table.from_pandas(pd.DataFrame({"x": [3, 1, 2], "y": [6, 2, 5]}, index=[7, 0, 4]))
    for data in (table, pl.from_arrow(table)):
        assert list(pf.fit("y", data).coef) == ["Intercept", "x"]


def test_long_identifiers_are_not_merged():
    table = {"id": 1234567890123456789 + np.arange(12) % 3, "y": np.arange(12) % 3 * 10.0}
    with pytest.raises(InputError, match="too many digits to tell levels apart"):
        pf.fit("y ~ C(id)", table)
    fit = pf.fit("y ~ id", table, model="least-squares", reading=ReadOptions(text="id"))
    assert fit.coef["id[1234567890123456791]"] == pytest.approx(20)


def test_levels_in_single_precision_are_the_numbers_typed():
    doses = [0.1, 2.0**-12, 1234.56, 2.0**30]
    table = {"dose": doses * 2, "y": [1, 5, 2, 7, 1.1, 5.1, 2.2, 7.3]}
    single = pf.fit("y ~ C(dose)", table | {"dose": np.float32(table["dose"])})
    assert single.coef == pf.fit("y ~ C(dose)", table).coef
    assert {f"C(dose)[{dose!r}]" for dose in doses[:3]} < set(single.coef)


def test_series_must_share_their_index():
    frame = pd.DataFrame({"x": [3, 1, 2], "y": [6, 2, 5]})
    with pytest.raises(InputError, match="'y' and 'x' have different indexes"):
        pf.fit("y", {"y": frame.y, "x": frame.x.sort_values()})
    with pytest.raises(InputError, match="'successes' and 'trials' have different indexes"):
        pf.Beta(1, 1).update(successes=frame.x, trials=frame.y.sort_values())
    with pytest.raises(InputError, match="'events' and 'exposure' have different indexes"):
        pf.Gamma.fit(events=frame.x, exposure=frame.y.sort_values())


def test_a_stored_type_of_another_library_is_named(tmp_path):
    months = pd.period_range("2020-01", periods=3, freq="M")
    pd.DataFrame({"month": months, "y": [1, 2, 4]}).to_parquet(path := tmp_path / "table.parquet")
    with pytest.raises(InputError, match=r"'month' of .* holds .*pandas.period"):
        pf.fit("y ~ month", path)


def test_estimators_refuse_polars_dates():
    days = pl.Series("day", [date(2024, 1, n) for n in (1, 2, 4)])
    for X, y in (pl.DataFrame([days]).with_columns(x=1.0), [1, 2, 3]), ([[1], [2], [3]], days):
        with pytest.raises(InputError, match="holds dates"):
            pf.Ridge().fit(X, y)


def test_csv_is_not_written_under_another_format_s_name(tmp_path):
    with pytest.raises(InputError, match="the output is CSV"):
        write_csv(pl.DataFrame({"x": [1]}), tmp_path / "out.XLSX")
    assert not list(tmp_path.iterdir())
