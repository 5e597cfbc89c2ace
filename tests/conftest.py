import os
import shutil

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

pytest.register_assert_rewrite("harness")
from harness import postgres as postgresql  # noqa: E402
from harness.data import THERAPY, unique  # noqa: E402
from harness.service import Service  # noqa: E402

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

HAS_POSTGRES = bool(postgresql.programs() or os.environ.get("CI"))
DATABASES = ["sqlite", "postgresql"] if HAS_POSTGRES else ["sqlite"]


@pytest.fixture(scope="session")
def postgres():
    if not HAS_POSTGRES:
        pytest.skip("PostgreSQL's programs are not installed")
    server = postgresql.Postgres().start()
    yield server
    server.remove()


@pytest.fixture(scope="session", params=DATABASES)
def new_database(request, tmp_path_factory):
    """Gives the URL of an empty database, of each kind in turn."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('database') / 'clinlogit.db'}"


@pytest.fixture(scope="session")
def service(new_database, tmp_path_factory):
    """One service that tests share, on each kind of database in turn."""
    running = Service(tmp_path_factory.mktemp("service"), database_url=new_database()).start()
    yield running
    running.kill()


@pytest.fixture(scope="session")
def lite(tmp_path_factory):
    """One shared service on SQLite, for slow tests of what does not depend on the database."""
    running = Service(tmp_path_factory.mktemp("lite")).start()
    yield running
    running.kill()


@pytest.fixture
def start_service(tmp_path):
    """Starts a service of the test's own, with the given settings."""
    started = []

    def start(**options):
        started.append(Service(tmp_path / str(len(started)), **options).launch())
        return started[-1].wait()

    yield start
    for running in started:
        running.kill()


@pytest.fixture(scope="session")
def therapy(service):
    """The example's model. Tests must not change it."""
    return service.train(THERAPY, "RES", name=unique("therapy"))


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium that resolves no name. It lasts one module, as Playwright holds the thread's event loop."""
    if not (shutil.which("chromium") or os.environ.get("CI")):
        pytest.skip("Chromium is not installed")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[*offline, "--no-proxy-server"]
        )
        yield chromium
        chromium.close()
