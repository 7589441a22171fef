import csv

import polars as pl
import pytest

from priorfit.tables.files.writing import write_csv


def test_text_cannot_become_a_formula_and_numbers_stay_numbers(capsys):
    texts = ["=1+1", " @SUM(A1)", "-a", "+1+1", "\t=1", "-1.5", "plain, é", None]
    frame = pl.DataFrame({"=name": texts, "^x$": [-0.1] * 7 + [float("nan")]})
    write_csv([frame[:3], frame[3:].cast({"=name": pl.Categorical})])
    header, *rows = csv.reader(capsys.readouterr().out.splitlines())
    assert header == ["'=name", "^x$"]
    assert [row[0] for row in rows] == ["'" + text for text in texts[:5]] + [*texts[5:7], ""]
    assert [row[1] for row in rows] == ["-0.1"] * 7 + [""]


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    def frames():
        yield pl.DataFrame({"x": [2]})
        raise KeyboardInterrupt

    path = tmp_path / "out.csv"
    write_csv(pl.DataFrame({"x": [1]}), path)
    with pytest.raises(KeyboardInterrupt):
        write_csv(frames(), path)
    assert path.read_text() == "x\n1\n"
    assert list(tmp_path.iterdir()) == [path]
