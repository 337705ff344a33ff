import pytest
from clusters import cluster_of

from kigi.cluster import fit


@pytest.fixture(autouse=True)
def pooled(request, monkeypatch):
    """Tables this small would all go to one worker, unless a test asks for that."""
    if "gathered" not in request.fixturenames:
        monkeypatch.setattr(fit, "_CELLS_A_POOLING", 0)


@pytest.fixture
def gathered(monkeypatch):
    """The workers of each attempt at a fit."""
    seated, seat = [], fit._seat
    monkeypatch.setattr(fit, "_seat", lambda *args: seated.append(seat(*args)) or seated[-1])
    return seated


@pytest.fixture(scope="package")
def client():
    with cluster_of(3) as client:
        yield client
