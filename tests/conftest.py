import os
import shutil
import signal
import tempfile

import pytest
from hypothesis import settings

from divsub.storage.local import LocalStorage, locked
from tests.processes import isolate, prefect_server
from tests.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("long", max_examples=2000, deadline=None, database=None)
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
def new_prefect_home(tmp_path_factory):
    """A function that makes a Prefect home with an empty database that is set up already.

    Setting one up takes five seconds, so it is done once, for all of pytest's workers.
    """
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    template = shared / "prefect-template"
    with locked(shared / "prefect-template.lock"):
        if not template.exists():
            with prefect_server(home := tmp_path_factory.mktemp("prefect")):
                pass
            home.rename(template)
    return lambda home: shutil.copytree(template, home)


@pytest.fixture(scope="session")
def prefect_api(tmp_path_factory, new_prefect_home):
    """A real `prefect server start`, shared by the tests that need a server of the user's."""
    with prefect_server(new_prefect_home(tmp_path_factory.mktemp("server") / "home")) as api:
        yield api


@pytest.fixture
def opened(monkeypatch):
    """The local files that divsub opens to read, in order."""
    paths, open_file = [], LocalStorage.open
    monkeypatch.setattr(LocalStorage, "open", lambda s, p, **_: paths.append(p) or open_file(s, p))
    return paths
