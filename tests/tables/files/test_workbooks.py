from datetime import date, time, timedelta

import pytest
import xlsxwriter

from priorfit import InputError
from priorfit.tables.source import ReadOptions, open_table


@pytest.fixture
def book(tmp_path):
    def save(**sheets):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as workbook:
            for name, rows in sheets.items():
                sheet = workbook.add_worksheet(name)
                for line, row in enumerate(rows):
                    sheet.write_row(line, 1, row)
        return path

    return save


def test_a_table_among_notes(book):
    rows = [
        ["x", "code", "day", "at", 2015],
        [0.1234567890123456, "007", date(2024, 1, 2), time(8, 30), "1,234.5"],
        [1e-12, 12, date(2024, 1, 3), time(9, 0), 1.234],
        ["n/a", "A", None, None, 3],
    ]
    sheet = [[], ["Title"], *rows[:2], [], *rows[2:], ["Total", None, None, None, 1238.734]]
    table = open_table(book(Notes=[["Read me"], ["first"]], Data=sheet))
    assert table.read().to_dict(as_series=False) == {
        "x": [0.1234567890123456, 1e-12, None],
        "code": ["007", "12", "A"],
        "day": [date(2024, 1, 2), date(2024, 1, 3), None],
        "at": [time(8, 30), time(9, 0), None],
        "2015": [1234.5, 1.234, 3],
    }
    assert table.place(1).endswith("book.xlsx, row 6")
    assert "Read sheet 'Data' and not 'Notes'" in table.notes[0]


def test_a_decimal_comma_applies_only_to_numbers_typed_as_text(book):
    path = book(Data=[["x", "y"], [1.234, 1], ["1.234", 2], ["2,5", 3]])
    assert open_table(path, ReadOptions(decimal=",")).read()["x"].to_list() == [1.234, 1234, 2.5]
    with pytest.raises(InputError, match="--decimal"):
        open_table(path).read()


def test_durations_count_hours(tmp_path):
    with xlsxwriter.Workbook(
        path := tmp_path / "a.xlsx", {"default_date_format": "[h]:mm"}
    ) as book:
        book.add_worksheet().write_column("A1", ["t", timedelta(hours=36), timedelta(minutes=90)])
    assert open_table(path).read()["t"].to_list() == [36, 1.5]


def test_choosing_a_sheet(book):
    path = book(First=[["x", "y"], [1, 2]], Second=[["x", "y"], [3, 4]])
    for sheet in ("Second", 2):
        assert open_table(path, ReadOptions(sheet=sheet)).read().rows() == [(3, 4)]
    with pytest.raises(InputError, match="Did you mean 'Second'"):
        open_table(path, ReadOptions(sheet="secnd")).read()


def test_damaged_and_empty_workbooks(book, saved):
    with pytest.raises(InputError, match=r"cut\.xlsx is damaged"):
        saved(book(Data=[["x"], [1]]).read_bytes()[:500], "cut.xlsx").read()
    with pytest.raises(InputError, match="is empty"):
        open_table(book(Data=[])).read()


def test_a_cell_merged_downwards_counts_in_each_of_its_rows(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "merged.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.merge_range("B1:D1", "A title")
        sheet.write_row("B2", ["group", "dose", "y"])
        sheet.merge_range("B3:B5", "a")
        sheet.merge_range("B7:B8", "b")
        sheet.merge_range("C4:C6", 0.5)
        sheet.write_column("D3", range(6))
    assert open_table(path).read().to_dict(as_series=False) == {
        "group": ["a", "a", "a", None, "b", "b"],
        "dose": [None, 0.5, 0.5, 0.5, None, None],
        "y": [0, 1, 2, 3, 4, 5],
    }
