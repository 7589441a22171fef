"""The flags that say how to read a file, shared by every command that takes a table."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from priorfit.cli.parsing import Option
from priorfit.tables.files.options import ReadOptions

_FLAGS = {
    "separator": Annotated[
        str | None, Option("CHAR", "The character between cells, or 'tab' or 'space'.")
    ],
    "decimal": Annotated[str | None, Option("CHAR", "The decimal mark: '.' or ','.")],
    "thousands": Annotated[str | None, Option("CHAR", "The thousands mark: ',' or '.'.")],
    "encoding": Annotated[str | None, Option("NAME", "The text encoding, such as cp1250.")],
    "header_row": Annotated[
        int | None, Option("LINE", "The line that names the columns; 0 if none does.")
    ],
    "footer_rows": Annotated[
        int | None, Option("N", "How many rows to skip at the end; 0 keeps a row of totals.")
    ],
    "ragged": Annotated[
        bool | None, Option(help="Read what a short row lacks as missing.", flag="--ragged")
    ],
    "na": Annotated[
        list[str] | None, Option("VALUE", "A further mark of a missing value. Repeatable.")
    ],
    "text": Annotated[list[str] | None, Option("COLUMN", "Read this column as text. Repeatable.")],
    "date_format": Annotated[
        str | None, Option("FORMAT", "How dates are written, such as %d/%m/%Y.")
    ],
    "sheet": Annotated[str | None, Option("NAME", "The workbook's sheet, by name or number.")],
}


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give ``command`` the reading flags, which reach it as its parameter ``reading``."""

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        given = {name: value for name in _FLAGS if (value := arguments.pop(name)) is not None}
        command(**arguments, reading=ReadOptions(**given))

    signature = inspect.signature(command, eval_str=True)
    parameters = [item for item in signature.parameters.values() if item.name != "reading"] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag)
        for name, flag in _FLAGS.items()
    ]
    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return with_flags
