import pytest

from bittrue.cpu.plan import context


@pytest.fixture(autouse=True)
def share_every_step(monkeypatch):
    """Test layers are small, and would otherwise never be split among threads."""
    monkeypatch.setattr(context, "SHARED_CYCLES", 1e-9)
    monkeypatch.setattr(context, "PORTION_CYCLES", 100)
