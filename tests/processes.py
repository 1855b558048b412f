"""Real servers and workers on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

BIN = Path(sys.executable).parent

# A new client for each request would load the certificates each time, which takes 50 ms.
_client = httpx.Client(limits=httpx.Limits(max_keepalive_connections=0))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, seconds=120, pause=0.2):
    """Return the first true value of ``condition()``."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError, OSError):
            if value := condition():
                return value
        time.sleep(pause)
    raise TimeoutError(condition)


@contextmanager
def running(program, *arguments, env=(), **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    command, env = [BIN / program, *map(str, arguments)], os.environ | dict(env)
    with subprocess.Popen(command, env=env, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


class Api:
    def __init__(self, url, auth=None):
        self.url, self.auth = url, auth
        self.env = {"PREFECT_API_URL": url}

    def post(self, path, **body):
        def answer():
            response = _client.post(f"{self.url}/{path}", json=body, auth=self.auth)
            return response.status_code != 503 and response  # SQLite was busy

        return until(answer, seconds=30).raise_for_status().json()

    def find(self, things, **filters):
        return self.post(f"{things}/filter", **filters)

    def last_run(self):
        return self.find("flow_runs", sort="START_TIME_DESC", limit=1)[0]

    def events(self, prefix, run):
        """Return the events of a run whose names start with ``prefix``, oldest first."""
        related = {"id": [f"prefect.flow-run.{run['id']}"]}
        wanted = {"event": {"prefix": [prefix]}, "related": related, "order": "ASC"}
        return self.find("events", filter=wanted)["events"]

    def of_run(self, things, run):
        return self.find(things, flow_runs={"id": {"any_": [run["id"]]}})


@contextmanager
def prefect_server(home):
    port = free_port()
    arguments = ["server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui"]
    with running("prefect", *arguments, env={"PREFECT_HOME": str(home)}) as process:
        api = Api(f"http://127.0.0.1:{port}/api")
        api.process = process
        until(lambda: _client.get(f"{api.url}/health").is_success)
        yield api


@contextmanager
def dask_cluster(worker_env=(), *, nannies=False):
    """Yield the address of a scheduler, and its two worker processes or their nannies."""
    port = free_port()
    address, common = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    common += ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        env = {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"} if nannies else {}
        stack.enter_context(running("dask", "scheduler", "--port", port, *common, env=env))
        nanny = "--nanny" if nannies else "--no-nanny"
        worker = ["worker", address, "--nthreads", "1", nanny, *common]
        yield (
            address,
            [stack.enter_context(running("dask", *worker, env=worker_env)) for _ in range(2)],
        )


def isolate(prefect_home):
    """Drop the user's Prefect and AWS settings, and let nothing be sent out."""
    for name in [name for name in os.environ if name.startswith(("PREFECT_", "AWS_", "DIVSUB_"))]:
        del os.environ[name]
    os.environ.update(
        PREFECT_HOME=prefect_home,
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        DO_NOT_TRACK="1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    )
