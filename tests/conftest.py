import tempfile

import pytest
from hypothesis import settings

from divsub.storage.local import LocalStorage
from tests.processes import isolate, prefect_server
from tests.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_home = tempfile.TemporaryDirectory(prefix="divsub-tests-")
isolate(_home.name)  # before Prefect or an AWS client is imported


def pytest_unconfigure():
    _home.cleanup()


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(scope="session")
def prefect_api(tmp_path_factory):
    """A real `prefect server start`, shared by the tests that need a server of the user's."""
    with prefect_server(tmp_path_factory.mktemp("prefect")) as api:
        yield api


@pytest.fixture
def opened(monkeypatch):
    """The local files that divsub opens to read, in order."""
    paths, open_file = [], LocalStorage.open
    monkeypatch.setattr(LocalStorage, "open", lambda s, p, **_: paths.append(p) or open_file(s, p))
    return paths
