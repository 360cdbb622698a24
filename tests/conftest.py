import pytest


@pytest.fixture(scope="session", autouse=True)
def temporary_cache(tmp_path_factory):
    """Tests, and the processes that they start, never touch the user's compiled code."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BITTRUE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
