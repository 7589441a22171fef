"""One real cluster for all these tests: two worker processes, on loopback only."""

import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="package")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # With no dashboard the scheduler still serves health checks, by default on a fixed port.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=60,
    ) as running:
        yield running


@pytest.fixture
def address(cluster):
    return cluster.scheduler_address


@pytest.fixture
def client(address):
    """Dask's default client for the length of one test."""
    with Client(address) as connected:
        yield connected
