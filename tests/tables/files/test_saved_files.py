"""A file as people save it reads as the clean one does, or is refused with the cause."""

import bz2
import gzip
import lzma
import unicodedata
from datetime import date, datetime, time

import pytest

from priorfit import InputError
from priorfit.tables.source import ReadOptions, open_table

CLEAN = """city,area,price,rate
Zürich,1250.5,215000,0.125
Besançon,896.25,105000,-0.5
São Paulo,,1172000,0.75
Zürich,2110.75,244000,2
"""
EXPECTED = {
    "city": ["Zürich", "Besançon", "São Paulo", "Zürich"],
    "area": [1250.5, 896.25, None, 2110.75],
    "price": [215000, 105000, 1172000, 244000],
    "rate": [0.125, -0.5, 0.75, 2],
}
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
QUOTED = "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines())

SAME = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "doubled carriage returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas under a title": "Häuser, 2024\n\n" + GERMAN,
    "decimal commas in quotes": QUOTED.replace(".", ","),
    "thousands points": GERMAN.replace("000", ".000").replace("1172", "1.172"),
    "thousands spaces": GERMAN.replace("000", "\u202f000").replace("1172", "1\u202f172"),
    "thousands commas": QUOTED.replace("000", ",000").replace("1172", "1,172"),
    "all quoted": QUOTED,
    "spaces before quotes": QUOTED.replace(",", ", "),
    "stray spaces": CLEAN.replace(",", " ,  "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in the header": HEADER + ",\n" + BODY,
    "unnamed index": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "blank rows": CLEAN.replace("\nB", "\n\n  \n,,,\nB") + ",,,\n\n",
    "row of separators": CLEAN.replace("\nB", "\n,,,\nB"),
    "title": "Sales,,,\nExported:,2024-01-31,,\n,,,\n" + CLEAN,
    "comments": "# Sales, by city\n# Exported in 2024\n" + CLEAN + "# end\n",
    "group names": "Place,Size,Money,Money\n" + CLEAN,
    "units": HEADER + "\n,m²,$,\n" + BODY,
    "footnote": CLEAN + "\nSource: the land registry, 2024\n",
    "padded footnote": CLEAN + ",,,\nSource: the land registry,,,\n",
    "total": CLEAN + "Total,4257.5,1736000,\n",
    "total without a label": CLEAN + ",4257.5,1736000,\n",
    "currency": CLEAN.replace("000,", "000 €,"),
    "brackets": CLEAN.replace("-0.5", "(0.5)"),
    "trailing minus": CLEAN.replace("-0.5", "0.5-"),
    "typographic minus": CLEAN.replace("-0.5", "−0.5"),
    **{
        f"missing as {mark}": CLEAN.replace(",,", f",{mark},")
        for mark in ("NA", "n/a", "NaN", "null", "None", "?", "-", ".", "***", "#N/A", " ")
    },
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_reads_as_the_clean_file(saved, content):
    table = saved(content)
    assert table.read().to_dict(as_series=False) == EXPECTED
    for name, values in EXPECTED.items():
        assert table.read([name])[name].to_list() == values


@pytest.mark.parametrize(
    ("change", "words"),
    [("title", "Sales"), ("total", "Total"), ("units", "m²"), ("missing as ?", "'?'")],
)
def test_decisions_are_noted(saved, change, words):
    table = saved(SAME[change])
    table.read()
    assert any(words in note for note in table.notes)


def test_a_clean_file_has_no_notes(saved):
    table = saved(CLEAN)
    table.read()
    assert table.notes == []


@pytest.mark.parametrize(
    ("content", "message", "options", "values"),
    [
        ("x;y\n12;1\n1.234;2\n", "line 3.*'1.234'.*--decimal", {"decimal": ","}, [12, 1234]),
        ("x;y\n12;1\n1,234;2\n", "line 3.*'1,234'.*--decimal", {"decimal": ","}, [12, 1.234]),
        ('x,y\n"1,234",1\n', "line 2.*'1,234'.*--decimal", {"thousands": ","}, [1234]),
        ("x\ty\n2.013\t1,5\n", "line 2.*'2.013'.*--decimal", {"decimal": ","}, [2013]),
        ("x,y\n1,1\nlots,2\n3,3\n", "line 3.*'lots'.*--na", {"na": "lots"}, [1, None, 3]),
        ("x,y\n1,1\n3+,2\n2,3\n", r"line 3.*'3\+'.*--text", {"text": "x"}, ["1", "3+", "2"]),
        ("x,y\n1,1\n2\n3,3\n", "line 3.*1 cells.*--ragged", {"ragged": True}, [1, 2, 3]),
        ("1,2\n3,4\n", "no column 'x'.*--header-row", None, None),
        ("x,y\n1,1\n2,500,2\n3,3\n", "line 3.*3 cells", None, None),
        ("x,y,z\n1,1,1\n2,2,2,2\n3,3\n4,4,4\n", "line 3.*4 cells", None, None),
        ("x,y,z\n1,1,1\n2,2,2\n3,3", "line 4.*2 cells", None, None),
        ('x,y\n1,a\n2,"b\n3,c\n', "line 3.*not closed", None, None),
        ('x,y\n1,"a\n2,"b\n3,c\n', "line 2.*not closed", None, None),
        ("x,y\n5 kg,1\n6 kg,2\n300 g,3\n", "line 4.*'300 g'.*in kg", None, None),
        ("x,y\n5%,1\n6%,2\n7,3\n", "line 4.*'7'.*in %", None, None),
        ("x;y\n1,5;1\n2,5;2\n3.5;3\n", "line 4.*'3.5'.*decimal mark", None, None),
        ("x,x\n1,2\n", "2 columns.*named 'x'", None, None),
        ("", "is empty", None, None),
        (
            "x,y\n01/02/2024,1\n",
            "line 2.*'01/02/2024'.*--date-format",
            {"date_format": "%d/%m/%Y"},
            [date(2024, 2, 1)],
        ),
        ("x,y\n2024-01-31,1\n2024-02-31,2\n", "line 3.*'2024-02-31'", None, None),
    ],
)
def test_doubts_name_the_line_and_the_flag_that_settles_them(
    saved, content, message, options, values
):
    with pytest.raises(InputError, match=message):
        saved(content).read(["x"])
    if options:
        assert saved(content, **options).read(["x"])["x"].to_list() == values


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12.5%", "-0.1%"], [0.125, -0.001]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["NA", "None", "EU", "#N/A"], ["NA", "None", "EU", None]),
        (["007", "1", "A"], ["007", "1", "A"]),
        (["02134", "90210"], ["02134", "90210"]),
        (["01", "12"], [1, 12]),
        (["1st", "2nd", "1Fam"], ["1st", "2nd", "1Fam"]),
        (["1 year", "2 years", "3 years"] * 2, ["1 year", "2 years", "3 years"] * 2),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["31/01/2024", "01/02/2024"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["1/31/24", "1/2/24"], [date(2024, 1, 31), date(2024, 1, 2)]),
        (["01.02.2024", "NA"], [date(2024, 2, 1), None]),
        (["3-Sep-24", "Jan 5, 2024"], [date(2024, 9, 3), date(2024, 1, 5)]),
        (["2024-03", "March 2024"], [date(2024, 3, 1)] * 2),
        (["20141013T000000"], [date(2014, 10, 13)]),
        (["2024-01-31T23:30:00.25-01:30"], [datetime(2024, 2, 1, 1, 0, 0, 250000)]),
        (["1/31/2024 12:05 AM"], [datetime(2024, 1, 31, 0, 5)]),
        (["8:30", "1:15:20 pm"], [time(8, 30), time(13, 15, 20)]),
    ],
)
def test_cells(saved, cells, values):
    content = "x,y\n" + "".join(f'"{cell}",1\n' for cell in cells)
    assert saved(content).read()["x"].to_list() == values


def test_a_quote_within_a_cell_is_a_letter(saved):
    table = saved('x,y\n5" disk,1\n"a ""b""\nc",2\n7" disk,3\n')
    assert table.read().rows() == [('5" disk', 1), ('a "b"\nc', 2), ('7" disk', 3)]
    assert table.place(2).endswith("table.csv, line 5")


def test_a_bad_column_that_is_not_asked_for_does_no_harm(saved):
    table = saved("x,y,d,d\n1,1,0,0\n2,oops,0,0\n3,3,0,0\n")
    assert table.kinds(["x", "y"]) == {"x": "number", "y": "number"}
    assert table.read(["x"])["x"].to_list() == [1, 2, 3]


def test_the_caller_can_demand_a_kind(saved):
    table = saved("code,zip,flag\n1,007,true\n2.50,010,false\n")
    assert table.read(text=["code"], numbers=["zip", "flag"]).rows() == [
        ("1", 7, 1),
        ("2.50", 10, 0),
    ]


def test_a_blank_line_in_a_single_column_is_a_missing_value(saved):
    assert saved("living area\n1\n\n3\n\n").read()["living area"].to_list() == [1, None, 3]


def test_options_override_what_would_be_found(saved):
    assert saved("1,2\n3,4\n", header_row=0).read()["column2"].to_list() == [2, 4]
    assert saved("a,b\nx,y\n1,2\n", header_row=2).columns == ["x", "y"]
    assert saved("x,y\nShell,1\nTotal,2\n", footer_rows=0).read().height == 2
    assert saved("x,y\na,1\nb,2\n\n", footer_rows=1).read().height == 1
    assert saved("x:y\n1:2\n", separator=":").read().rows() == [(1, 2)]
    assert saved("x,y\nŁódź,2\n".encode("cp1250"), encoding="cp1250").read()["x"][0] == "Łódź"
    assert saved("x,y\nNA,-200.0\nb,1\n", na=[-200, "NA"]).read().rows() == [(None, None), ("b", 1)]


@pytest.mark.parametrize(
    "options",
    [{"separator": ";;"}, {"decimal": ".,"}, {"encoding": "rot13"}, {"header_row": -1}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        ReadOptions(**options)


@pytest.mark.parametrize(
    ("name", "shape", "column", "first", "gaps"),
    [
        ("messy/winequality-red.csv", (1599, 12), "fixed acidity", [7.4, 7.8], 0),
        ("messy/AirQualityUCI.csv", (2000, 15), "AH", [0.7578, 0.7255], 0),
        ("messy/auto-mpg.data", (398, 9), "horsepower", [130, 165], 6),
        ("messy/imf_gdp_per_capita.csv", (189, 7), "2015", [599.994, 3995.383], 2),
        ("messy/GLB.Ts+dSST.csv", (143, 19), "D-N", [None, -0.09], 2),
        ("tables/ames.csv.gz", (2930, 82), "Lot.Frontage", [141, 80], 490),
    ],
)
def test_public_files(data_folder, name, shape, column, first, gaps):
    frame = open_table(data_folder / name).read()
    assert frame.shape == shape
    assert frame[column][:2].to_list() == first
    assert frame[column].null_count() == gaps


def test_one_word_among_many_numbers_is_refused_however_common(saved):
    content = "x,y\n" + "".join(f"{n}.5,1\n<LOD,1\n<LOD,1\n" for n in range(20))
    with pytest.raises(InputError, match=r"line 3.*'<LOD'"):
        saved(content).read()


def test_a_last_row_that_happens_to_be_a_sum_is_data(saved):
    assert saved("x,y\n1,1\n2,2\n3,3\n6,\n").read().height == 4


def test_midnight_elsewhere_is_a_time_of_day(saved):
    table = saved("x,y\n2024-01-02 00:00+01:00,1\n(1 row)\n")
    assert table.read()["x"].to_list() == [datetime(2024, 1, 1, 23)]
