"""Rows in Dask arrays. Each chunk is treated where it lies, as any array in memory is."""

from priorfit.regression.chunked.arrays import no_rows
from priorfit.regression.chunked.mapping import map_chunks
from priorfit.regression.chunked.summaries import summarize_chunks

__all__ = ["map_chunks", "no_rows", "summarize_chunks"]
