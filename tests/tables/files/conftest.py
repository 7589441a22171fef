import pytest

from priorfit.tables.files import delimited, part
from priorfit.tables.source import ReadOptions, open_table


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes, and open the file as a table."""

    def save_and_open(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(path, ReadOptions(**options))

    return save_and_open


@pytest.fixture
def small_chunks(monkeypatch):
    """Make small files span many chunks."""
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 512)
    monkeypatch.setattr(delimited, "EDGE_BYTES", 256)
    monkeypatch.setattr(part, "CHUNK_CELLS", 16 * 50)
    monkeypatch.setattr(part, "LEAST_CHUNK_ROWS", 50)
