"""Fixtures for every test. The program under test is $DDBFS, or else build/ddbfs."""

import os
import signal
import subprocess

import pytest

from support import library, shell
from support.daemons import Daemons

# The tests in these files that use `mnt`, `server` or `fs` run a second time, inside a branch. With
# DDBFS_BRANCH=all, so do those of every file in these folders. The mark `main_only` exempts one.
IN_A_BRANCH = {
    "filesystem": ["test_tree.py", "test_writes.py", "test_renames.py", "test_adoption.py"],
    "database": ["test_indexes.py", "test_multi_attribute_keys.py"],
    "virtual_files": ["test_transact.py"],
    "backups": ["test_backups.py"],
    "api": ["test_items.py", "test_transactions.py", "test_streams.py", "test_statements.py"],
    "transfer": ["test_sql.py"],
}
FAILED = pytest.StashKey[bool]()


def pytest_generate_tests(metafunc):
    path = metafunc.definition.path
    chosen = IN_A_BRANCH.get(path.parent.name, [])
    if ("in_branch" in metafunc.fixturenames and chosen
            and (path.name in chosen or os.environ.get("DDBFS_BRANCH") == "all")
            and not metafunc.definition.get_closest_marker("main_only")):
        metafunc.parametrize("in_branch", [False, True], ids=["main", "in_branch"])


def pytest_collection_modifyitems(items):
    """A service has no branches."""
    def is_branch_of_service(item):
        given = item.callspec.params if hasattr(item, "callspec") else {}
        return given.get("in_branch") and given.get("fs") == "remote"

    items[:] = [item for item in items if not is_branch_of_service(item)]


def pytest_configure():
    clean = shell.environment()  # for boto3, which runs in this process
    os.environ.clear()
    os.environ.update(clean)
    os.umask(0o022)
    # A shell starts a background job with these ignored, and every program that a test runs would
    # inherit that. A handler is not inherited.
    for number in signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Only a test that fails keeps its files, since the whole suite writes some 20 GB."""
    report = (yield).get_result()
    item.stash[FAILED] = report.failed or item.stash.get(FAILED, False)
    if report.when == "teardown" and not item.stash[FAILED]:
        folders = [item.funcargs[name] for name in ("tmp_path", "state_home")
                   if name in item.funcargs]
        subprocess.run(["rm", "-rf", "--one-file-system", *folders], stderr=subprocess.DEVNULL)


@pytest.fixture(autouse=True)
def state_home(tmp_path, monkeypatch):
    """Keeps undo files and side files out of the home of whoever runs the tests."""
    folder = tmp_path.with_name(f"{tmp_path.name}-state")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder


@pytest.fixture
def daemons(request, tmp_path):
    """Starts mounts and servers with any options; ends and checks them after the test."""
    marker = request.node.get_closest_marker("timeout")
    seconds = marker.args[0] if marker else request.config.getini("timeout")
    with Daemons(tmp_path, float(seconds)) as started:
        yield started


@pytest.fixture
def in_branch():
    return False


def placed(daemon, in_branch):
    return daemon.enter_branch("test") if in_branch else daemon


@pytest.fixture
def mnt(daemons, in_branch):
    """An empty store, mounted, with the HTTP API at `mnt.url` and `mnt.client`."""
    return placed(daemons.mount(), in_branch)


@pytest.fixture
def server(daemons, in_branch):
    """An empty store behind `ddbfs serve`."""
    return placed(daemons.serve(), in_branch)


@pytest.fixture(params=["local", "remote"])
def fs(request, daemons, in_branch):
    """An empty mount of each back end in turn, for behaviour that the two share."""
    if request.param == "local":
        return placed(daemons.mount(), in_branch)
    from support.remote import mount_remote
    return mount_remote(daemons)


@pytest.fixture
def books(mnt):
    """`mnt`, holding the table of support/library.py."""
    return library.stock(mnt)


@pytest.fixture
def background():
    """shell.start(), for processes that are killed after the test if they still run."""
    processes = []

    def start(command, **options):
        processes.append(shell.start(command, **options))
        return processes[-1]

    yield start
    for process in processes:
        shell.end(process)


@pytest.fixture(scope="session")
def clock_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("clock") / "clock.so"
    shell.run(["cc", "-D_GNU_SOURCE", "-O1", "-shared", "-fPIC", "-o", library,
               shell.ROOT / "tests/database/clock.c"])
    return library


@pytest.fixture
def shift(tmp_path):
    """Sets how many seconds the clock of a daemon with `shifted_clock` is ahead."""
    def set_shift(seconds):
        (tmp_path / "next").symlink_to(str(seconds))
        (tmp_path / "next").replace(tmp_path / "shift")
    return set_shift


@pytest.fixture
def shifted_clock(clock_library, tmp_path):
    """The environment for a daemon whose clock `shift` moves."""
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return {"LD_PRELOAD": clock_library, "CLOCK_SHIFT": tmp_path / "shift",
            "ASAN_OPTIONS": sanitizer}
