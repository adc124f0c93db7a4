import itertools
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from hypothesis import settings

import incumbent
from support import NO_CORES, NO_CORPUS, ROOT, Project, program, stop_server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="fail a test that skips, unless it lacks the corpus or cores"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        cannot_be_installed = any(lack in str(report.longrepr) for lack in (NO_CORPUS, NO_CORES))
        if not cannot_be_installed:
            report.outcome = "failed"
    return report


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    os.environ["PYTHONPATH"] = str(ROOT / "tests" / "undisturbed")
    for name in ("INCUMBENT_STORE", "INCUMBENT_TOKEN"):
        os.environ.pop(name, None)


@pytest.fixture(autouse=True)
def _own_journals(tmp_path_factory, monkeypatch):
    """`deliver` lists what waits for any store, so one test must not see what another has left."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(scope="session")
def shared_store(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    yield store
    stop_server(store)


@pytest.fixture(scope="session")
def bench(shared_store):
    with incumbent.connect(shared_store) as connection:
        yield connection


@pytest.fixture
def own_store(tmp_path):
    """A folder that no other test uses."""
    yield tmp_path / "store"
    stop_server(tmp_path / "store")


@pytest.fixture
def name():
    return f"e{next(_numbers)}"


@pytest.fixture(scope="session")
def new(bench):
    """Makes an empty experiment."""
    return lambda sense="min", **options: bench.experiment(f"e{next(_numbers)}", sense=sense, **options)


@pytest.fixture
def exp(new):
    return new()


@pytest.fixture
def project(tmp_path, shared_store, name):
    return Project(tmp_path, shared_store, name)


@pytest.fixture
def serve(tmp_path, own_store):
    """Starts `incumbent serve` on a store of its own."""
    local, started = Project(tmp_path, own_store, ""), []

    def start(*arguments, port=0):
        process = local.start("serve", "--listen", f"127.0.0.1:{port}", *arguments, stderr=subprocess.STDOUT)
        started.append(process)
        line = process.stdout.readline()
        address = re.search(r"grpcs?://\S+:(\d+)", line)
        assert address, line + process.stdout.read()
        web = re.search(r"https?://\S+", line)

        def token(role="admin"):
            return local("token", "create", f"{role}{next(_numbers)}", "--role", role).stdout.strip()

        return SimpleNamespace(
            process=process, address=address[0], port=int(address[1]), web=web and web[0], token=token, local=local
        )

    yield start
    for process in started:
        process.terminate()
        process.communicate()


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The scripts of a clean environment into which the built wheel is installed, with no extras."""
    folder, uv = tmp_path_factory.mktemp("installed"), os.environ.get("UV") or program("uv")
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder / "env"], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", folder / "env", *folder.glob("*.whl")], check=True)
    return folder / "env" / "bin"
