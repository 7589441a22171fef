"""Options and output that the commands share."""

import json
import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from priorfit._base.errors import InputError
from priorfit.cli.parsing import Option

Json = Annotated[bool, Option(help="Print the result as JSON.", flag="--json")]
Level = Annotated[float, Option(help="The probability that each interval holds.")]
Plot = Annotated[Path | None, Option("FILE", "Write a picture: .png, .svg or .pdf.")]


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(result: Mapping[str, Any]) -> None:
    """Print strict JSON, which has no infinity: an unbounded or undefined number is null."""
    print(json.dumps(_plain(result), indent=2, allow_nan=False))


def protect_inputs(
    outputs: Iterable[Path | None], inputs: Iterable[str | os.PathLike[str]]
) -> None:
    """Refuse, before any work, an output that would replace an input or another output."""
    taken = {Path(path).resolve(): "an input" for path in inputs}
    for output in filter(None, outputs):
        if role := taken.get(output.resolve()):
            raise InputError(f"{output} is also {role} of this command. Choose another name.")
        if not output.resolve().parent.is_dir():
            raise InputError(f"Cannot write {output}: the folder {output.parent} does not exist.")
        taken[output.resolve()] = "another output"
