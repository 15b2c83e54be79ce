"""Running independent jobs in a pool of processes."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from drivewm.core.errors import InputError

Job = TypeVar("Job")


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)  # which a simulator may hold back until it has cleaned up


def _set_up_worker(threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends workers quietly
    threading.Thread(target=_end_with_parent, daemon=True).start()  # orphans would write over a resumed run
    if threads:  # thread pools that spin on cores which other workers need are many times slower than one thread
        os.environ["OMP_NUM_THREADS"] = str(threads)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(threads)


def _in_pool(work: Callable[[Job], None], jobs: dict[int, Job], workers: int) -> Iterator[int]:
    """The numbers of the jobs that finish, until all have or a worker dies."""
    context = multiprocessing.get_context("spawn")  # forking after torch has started its threads can hang
    pool = ProcessPoolExecutor(workers, context, _set_up_worker, (1 if workers > 1 else 0,))
    try:
        if pool.submit(int).exception():
            raise InputError('workers cannot start; in a script, call drivewm under `if __name__ == "__main__":`')
        futures = {pool.submit(work, job): number for number, job in jobs.items()}
        for future in as_completed(futures):
            future.result()
            yield futures[future]
    except BrokenProcessPool:
        return
    finally:
        pool.shutdown(cancel_futures=True)


def run_jobs(
    work: Callable[[Job], None],
    jobs: Sequence[Job],
    workers: int,
    isolate: bool = False,
    on_death: Callable[[Job], None] | None = None,
) -> Iterator[None]:
    """Yields as each job ends. One worker means this process, unless `isolate` is set.

    After a worker's death the first unfinished job runs alone. If it dies again, it goes to `on_death`.
    """
    if workers == 1 and not isolate:
        yield from map(work, jobs)
        return
    pending = dict(enumerate(jobs))
    while pending:
        for number in _in_pool(work, dict(pending), min(workers, len(pending))):
            del pending[number]
            yield
        if pending:
            suspect = pending.pop(min(pending))
            if not list(_in_pool(work, {0: suspect}, 1)):
                if on_death is None:
                    raise InputError("a worker process died twice on the same job; it may be out of memory")
                on_death(suspect)
            yield
