"""Running and timing programs."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
DDBFS = Path(os.environ.get("DDBFS", ROOT / "build/ddbfs")).resolve()
PROGRAMS = ROOT / "build/tools/benchmark"
ENVIRONMENT = {**os.environ, "LC_ALL": "C"}
PATIENCE = 3600  # seconds for one step; ten million items take a while to load
GRACE = 60  # seconds for a server to end

Word = str | int | Path


class Failure(Exception):
    """A measurement cannot be made, or its work gave a wrong answer."""


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise Failure(f"{what}: {found!s:.200}, where {expected!s:.200} was expected")


@contextlib.contextmanager
def deadline(what: object) -> Iterator[None]:
    """By a signal: a timeout of the subprocess module polls, which would blur the timings."""
    def expire(*_: object) -> None:
        raise Failure(f"{what} took over {PATIENCE} s")

    signal.signal(signal.SIGALRM, expire)
    signal.alarm(PATIENCE)
    try:
        yield
    finally:
        signal.alarm(0)


def wait_for(what: str, condition: Callable[[], object], pause: float = 0.05) -> None:
    with deadline(what):
        while not condition():
            time.sleep(pause)


@contextlib.contextmanager
def running(*words: Word, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """A process that is ended with the block, unless it has ended by then."""
    options.setdefault("stdin", subprocess.DEVNULL)
    process = subprocess.Popen([str(word) for word in words], env=ENVIRONMENT, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(GRACE)
        except subprocess.TimeoutExpired:
            process.kill()


def finish(process: "subprocess.Popen[bytes]") -> None:
    with deadline(process.args):
        expect(f"the exit status of {process.args!s}", process.wait(), 0)


def output_file() -> IO[bytes]:
    """In memory. A pipe's reader would compete for the cores, and tar and grep skip work when
    they write to /dev/null."""
    return open(os.memfd_create("output"), "w+b")


class Outcome(NamedTuple):
    seconds: float
    output: bytes


def run(*words: Word, **options: Any) -> Outcome:
    with output_file() as output:
        start = time.perf_counter()
        with running(*words, **{"stdout": output, **options}) as process:
            finish(process)
            seconds = time.perf_counter() - start
        output.seek(0)
        return Outcome(seconds, output.read())


def announced_url(server: "subprocess.Popen[bytes]") -> str:
    assert server.stdout
    with deadline(server.args):
        url = server.stdout.readline().decode().strip()
    if not url.startswith("http://127.0.0.1:"):
        raise Failure(f"{server.args!s:.200} did not start")
    return url


@contextlib.contextmanager
def serving(*words: Word, **options: Any) -> Iterator[str]:
    """A server that prints its URL once it answers."""
    with running(*words, stdout=subprocess.PIPE, **options) as process:
        yield announced_url(process)
