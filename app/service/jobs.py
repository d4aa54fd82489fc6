"""Slow work, in child processes: a thread would hold the GIL against the event loop, and cannot be ended."""

import asyncio
import atexit
import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import LifoQueue
from typing import IO, TypeVar, cast

Result = TypeVar("Result")

# Not `multiprocessing`, whose children run the embedding program's main module again.
# The first path holds this `app`, which a package of the same name on the others must not hide.
_START = (
    "import sys; sys.path[:] = sys.argv[1:]; import app; del sys.path[0]; "
    "import app.service.jobs as jobs; jobs.work()"
)
_ROOT = str(Path(__file__).parents[2])


class Full(Exception):
    """The queue has no room, or the job's turn did not come in time."""


class Overtime(Exception):
    """The job was ended at its time limit."""


class Lost(Exception):
    """The process ended before it answered."""


def work() -> None:
    """A child's life: call each function that arrives, until the pipe closes."""
    # A signal to the whole group must leave the parent its time to finish the jobs in hand.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with suppress(EOFError, BrokenPipeError), results:
        while True:
            job = pickle.load(sys.stdin.buffer)
            _send(None, results)  # the job's modules are imported, so its clock may start
            _send(job(), results)


def _guarded(job: Callable[[], Result], seconds: float) -> Result:
    """The parent ends a late job. Should the parent be killed first, this does."""
    faulthandler.dump_traceback_later(seconds + 10, exit=True)
    result = job()
    faulthandler.cancel_dump_traceback_later()
    return result


def _send(value: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(value))  # nothing is written if it cannot be pickled
    pipe.flush()


class _Child:
    """One process, started on first use and again after it has ended."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, job: Callable[[], Result], seconds: float) -> Result:
        if self._process is None or self._process.poll() is not None:
            self._release()
            command = [sys.executable, "-c", _START, _ROOT, *sys.path]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._receive(after_sending=partial(_guarded, job, seconds))
        limit, start = threading.Timer(seconds, self.kill), time.monotonic()
        limit.start()
        try:
            return cast(Result, self._receive())
        except Lost:
            if time.monotonic() - start >= seconds:
                raise Overtime from None
            raise
        finally:
            limit.cancel()

    def kill(self) -> None:
        if process := self._process:
            process.kill()
            process.wait()

    def _receive(self, after_sending: Callable[[], object] | None = None) -> object:
        process = cast("subprocess.Popen[bytes]", self._process)
        try:
            if after_sending:
                _send(after_sending, cast(IO[bytes], process.stdin))
            return pickle.load(cast(IO[bytes], process.stdout))
        except (EOFError, OSError, pickle.UnpicklingError):
            self.kill()
            raise Lost from None

    def _release(self) -> None:
        if self._process:
            with suppress(OSError):
                self._process.__exit__(None, None, None)


class Lane:
    """Runs `jobs` jobs at a time while `queue` more wait. A job has `seconds` to start, and as many to run.

    A job and its result must be picklable.
    """

    def __init__(self, jobs: int, queue: int, seconds: float) -> None:
        self._seconds = seconds
        self._places = threading.Semaphore(jobs + queue)
        self._threads = ThreadPoolExecutor(jobs)
        self._children = [_Child() for _ in range(jobs)]
        self._idle: LifoQueue[_Child] = LifoQueue()  # the last one used is warm
        for child in self._children:
            self._idle.put(child)
        atexit.register(self.kill)

    async def run(self, job: Callable[[], Result]) -> Result:
        if not self._places.acquire(blocking=False):
            raise Full
        future = self._threads.submit(self._call, job)
        future.add_done_callback(lambda _: self._places.release())
        result = asyncio.wrap_future(future)
        try:
            await asyncio.wait([result], timeout=self._seconds)
            if future.cancel():  # succeeds only while it waits in the queue
                raise Full
            return await result
        finally:
            result.cancel()

    def kill(self) -> None:
        """End the processes. A later job starts them again."""
        for child in self._children:
            child.kill()

    def _call(self, job: Callable[[], Result]) -> Result:
        child = self._idle.get()
        try:
            return child.call(job, self._seconds)
        finally:
            self._idle.put(child)
