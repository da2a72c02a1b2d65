import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.register_profile("long", deadline=None, max_examples=5_000, database=None)
settings.load_profile("quick")


@pytest.fixture
def tiny_batches(monkeypatch):
    """Send even small data down the path of large data: a head of 5 rows, and batches of at most 17."""
    from linmod import fitting
    from linmod.data import frame

    whole_map = frame.FrameSource._map
    monkeypatch.setattr(fitting, "HEAD_ROWS", 5)
    monkeypatch.setattr(frame, "HEAD_ROWS", 5)
    monkeypatch.setattr(frame.FrameSource, "_map", lambda self, columns, task, _: whole_map(self, columns, task, 17))
