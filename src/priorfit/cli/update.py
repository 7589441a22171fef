"""``priorfit update``."""

from pathlib import Path
from typing import Annotated

from priorfit._base.errors import InputError
from priorfit.cli.fit import Data, Report, Scheduler, deliver
from priorfit.cli.output import Json, Level, protect_inputs
from priorfit.cli.parsing import Argument, Option
from priorfit.cli.reading import reads_tables
from priorfit.tables.files.options import ReadOptions


@reads_tables
def update(
    model: Annotated[Path, Argument("MODEL", "A model saved by 'fit --save'.")],
    data: Data,
    save: Annotated[Path, Option("OUT", "Where to save the result. It may be MODEL.")],
    report: Report = None,
    as_json: Json = False,
    level: Level = 0.95,
    scheduler: Scheduler = None,
    *,
    reading: ReadOptions,
) -> None:
    """Add rows to a saved model. The result is that of one fit on the old and new rows."""
    from priorfit._base.checks import check_level
    from priorfit.tables.cluster import open_anywhere
    from priorfit.workflow import Fit, load

    check_level(level)
    earlier, table = load(model), open_anywhere(data, reading, scheduler)
    if not isinstance(earlier, Fit):
        raise InputError(
            f"{model} is a curve, which cannot be updated. Run 'priorfit curve' again."
        )
    protect_inputs([save, report], table.paths)
    protect_inputs([report], [model])
    deliver(earlier.update(table), save=save, report=report, as_json=as_json, level=level)
