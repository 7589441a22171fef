"""``priorfit predict``."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from priorfit._base.errors import InputError
from priorfit._base.progress import note
from priorfit.cli.fit import Data
from priorfit.cli.output import Level, protect_inputs
from priorfit.cli.parsing import Argument, Option
from priorfit.cli.reading import reads_tables
from priorfit.tables.files.options import ReadOptions

if TYPE_CHECKING:
    import polars as pl

    from priorfit.tables.source import Table


@reads_tables
def predict(
    model: Annotated[Path, Argument("MODEL", "A saved fit or curve.")],
    data: Data,
    out: Annotated[
        Path | None, Option("FILE", "Write the CSV here instead of printing it.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option("COLUMN", "Copy this column, such as an id. Repeatable."),
    ] = None,
    level: Level = 0.95,
    noise: Annotated[
        bool, Option(help="Bound a new observation, or with --no-noise its mean.")
    ] = True,
    original_scale: Annotated[
        bool, Option(help="Undo a transform of the response, as log.", flag="--original-scale")
    ] = False,
    *,
    reading: ReadOptions,
) -> None:
    """Predict each row of a table, as CSV with the columns prediction, low, high and note."""
    from priorfit.tables.files.writing import write_csv
    from priorfit.tables.source import open_table
    from priorfit.workflow import Fit, load
    from priorfit.workflow.curve_predictions import curve_frames
    from priorfit.workflow.predicting import Predictor
    from priorfit.workflow.wording import describe_scale

    saved, table = load(model), open_table(data, reading)
    protect_inputs([out], [model, *table.paths])
    if isinstance(saved, Fit):
        frames = Predictor(saved, level, noise, original_scale).frames(table)
        scale = describe_scale(saved.layout.design, original_scale=original_scale)
    else:
        frames, scale = curve_frames(saved, table, level=level, noise=noise), None
    counts: Counter[str] = Counter()
    frames = _counted(frames, counts)
    write_csv(_beside(frames, table, keep) if keep else frames, out)
    for message in (*table.notes, scale, _describe_counts(counts)):
        if message:
            note(message)


def _counted(frames: Iterable["pl.DataFrame"], counts: Counter[str]) -> Iterator["pl.DataFrame"]:
    for frame in frames:
        empty = frame["prediction"].null_count()
        counts.update(rows=frame.height, empty=empty, remarked=frame["note"].count() - empty)
        yield frame


def _describe_counts(counts: Counter[str]) -> str | None:
    kinds = {"empty": "no prediction", "remarked": "a prediction with a caveat"}
    parts = [f"{counts[kind]:,} with {what}" for kind, what in kinds.items() if counts[kind] > 0]
    listed = " and ".join(parts)
    return f"Rows: {counts['rows']:,}, of which {listed}. See the note column." if parts else None


def _beside(
    frames: Iterable["pl.DataFrame"], table: "Table", keep: list[str]
) -> Iterator["pl.DataFrame"]:
    """Put the kept columns first. They are read apart, as text, so that they stay as written."""
    import polars as pl

    keep = list(dict.fromkeys(keep))
    table.require(keep)
    kept, held = table.batches(keep, text=keep), pl.DataFrame(schema=dict.fromkeys(keep, pl.String))
    for frame in frames:
        if clash := set(keep).intersection(frame.columns):
            raise InputError(f"--keep cannot copy {min(clash)!r}, as the output has such a column.")
        while held.height < frame.height:
            held = pl.concat([held, next(kept).cast(pl.String)])
        yield held.head(frame.height).hstack(frame)
        held = held.slice(frame.height)
