"""The flags that say how to read a file, shared by every command that takes a table."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from priorfit.tables.files.options import ReadOptions


def _flag(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning, show_default=False)


_FLAGS = {
    "separator": Annotated[
        str | None, _flag("CHAR", "The character between cells, or 'tab' or 'space'.")
    ],
    "decimal": Annotated[str | None, _flag("CHAR", "The decimal mark: '.' or ','.")],
    "thousands": Annotated[str | None, _flag("CHAR", "The thousands mark: ',' or '.'.")],
    "encoding": Annotated[str | None, _flag("NAME", "The text encoding, such as cp1250.")],
    "header_row": Annotated[
        int | None, _flag("LINE", "The line that names the columns; 0 if none does.")
    ],
    "footer_rows": Annotated[
        int | None, _flag("N", "How many rows to skip at the end; 0 keeps a row of totals.")
    ],
    "ragged": Annotated[
        bool | None, typer.Option("--ragged", help="Read what a short row lacks as missing.")
    ],
    "na": Annotated[
        list[str] | None, _flag("VALUE", "A further mark of a missing value. Repeatable.")
    ],
    "text": Annotated[list[str] | None, _flag("COLUMN", "Read this column as text. Repeatable.")],
    "date_format": Annotated[
        str | None, _flag("FORMAT", "How dates are written, such as %d/%m/%Y.")
    ],
    "sheet": Annotated[str | None, _flag("NAME", "The workbook's sheet, by name or number.")],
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
    with_flags.__annotations__ = {item.name: item.annotation for item in parameters}
    return with_flags
