"""A child forked after polars has started its threads would wait on them for ever."""

import subprocess
import sys

import pytest

SCRIPT = """
import multiprocessing, os
import polars as pl
from tests.workflow.houses import houses, assert_same_fit

table = houses(gaps=True)
table = table.with_columns(pl.concat([table["district"][:7], table["district"][7:]]))
table.write_csv({path!r})
pl.read_csv({path!r})
{more}

class Own:
    pass

def job(_):
    import priorfit as pf

    for uncopied in (Own(), (row for row in "ab")):
        try:
            pf.fit("price", uncopied)
        except pf.InputError as error:
            assert "After a fork" in str(error)
    pf.fit("price", table)
    numbers = pl.DataFrame({{"a": range(50_000), "b": [0.5, 1.5] * 25_000}})
    assert abs(pf.LeastSquares().fit(numbers, range(50_000)).coef_ - [1, 0]).max() < 1e-9
    os.chdir(os.path.dirname({path!r}))
    fit = pf.fit("price", "houses.csv").update(table)
    try:
        fit.predict({{"aera": [1]}})
    except pf.InputError as error:
        return fit, fit.predict(table), fit.fitted_rows(), str(error)

with multiprocessing.get_context("fork").Pool(1) as pool:
    fit, predicted, fitted, message = pool.apply_async(job, [0]).get(40)

import priorfit as pf

assert_same_fit(fit, pf.fit("price", pl.concat([table, table])), table)
assert predicted.equals(fit.predict(table)) and len(fitted.observed) == fit.rows
assert "no column 'area'" in message
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks safely")
@pytest.mark.parametrize("more", ["", "import priorfit; priorfit.fit('price', table)"])
def test_a_forked_child_fits_predicts_and_updates(more, tmp_path, pytestconfig):
    script = SCRIPT.format(path=str(tmp_path / "houses.csv"), more=more)
    # The output ends only once the child's helper has, which shows that it does not linger.
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=pytestconfig.rootpath, capture_output=True, timeout=90
    )
    assert done.returncode == 0, done.stderr.decode()
