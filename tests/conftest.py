import signal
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

# A shell starts a background job with SIGINT ignored, and the tests' processes would inherit that.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of test ids. An archive holds a time stamp, and workers must agree on ids."""
    return argname if isinstance(val, bytes) else None


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    """Mark each test that asks for a Prefect server or for S3."""
    for item in items:
        if {"prefect_api", "bucket"} & set(item.fixturenames):
            item.add_marker(pytest.mark.integration)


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
