import pytest
from clusters import cluster_of

from kigi.cluster import fit


@pytest.fixture(autouse=True)
def spread_out(request, monkeypatch):
    """Tables this small would all go to one worker, unless a test asks for that."""
    if "gathered" not in request.fixturenames:
        monkeypatch.setattr(fit, "_CELLS_PER_ALLREDUCE", 0)


@pytest.fixture
def gathered(monkeypatch):
    """The workers of each attempt at a fit."""
    attempts, start = [], fit._start_actors
    monkeypatch.setattr(
        fit, "_start_actors", lambda *args: attempts.append(start(*args)) or attempts[-1]
    )
    return attempts


@pytest.fixture(scope="package")
def client():
    with cluster_of(3) as client:
        yield client
