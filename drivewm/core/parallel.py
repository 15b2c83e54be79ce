"""Running independent jobs: in this process, in a pool of processes, or on a Ray cluster."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Self

from drivewm.core.errors import InputError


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


def _processes(count: int) -> Executor:
    context = multiprocessing.get_context("spawn")  # forking after torch has started its threads can hang
    pool = ProcessPoolExecutor(count, context, _set_up_worker, (1 if count > 1 else 0,))
    if pool.submit(int).exception():
        raise InputError('workers cannot start; in a script, call drivewm under `if __name__ == "__main__":`')
    return pool


def _work_alone(work: Callable[..., object], arguments: Sequence[object]) -> None:
    _set_up_worker(threads=1)
    work(*arguments)


@contextmanager
def in_background(work: Callable[..., object], *arguments: object) -> Iterator[Callable[[], bool]]:
    """In a process of one thread, which ends with the block. Yields a check that it is still running."""
    process = multiprocessing.get_context("spawn").Process(target=_work_alone, args=(work, arguments), daemon=True)
    process.start()
    try:
        yield process.is_alive
    finally:
        process.kill()
        process.join()


class Workers:
    """They stay up between calls of `run`. One worker means this process, unless `isolate` or `ray` is set.

    Jobs leave their results in files, so that a rerun finds them too.
    """

    def __init__(self, count: int = 1, isolate: bool = False, ray: str | None = None, gpu: bool = False) -> None:
        self.count, self.isolate, self.ray, self.gpu = count, isolate, ray, gpu
        self._pool: Executor | None = None

    @property
    def here(self) -> bool:
        return self.count == 1 and not self.isolate and not self.ray

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self._pool = None

    def _start(self) -> Executor:
        if not self.ray:
            return _processes(self.count)
        from drivewm.core.cluster import Cluster

        return Cluster(self.ray, self.gpu)

    def _finishing[Job](self, work: Callable[[Job], object], jobs: dict[int, Job]) -> Iterator[int]:
        """The numbers of the jobs that finish, until all have or a worker dies."""
        self._pool = self._pool or self._start()
        try:
            futures = {self._pool.submit(work, job): number for number, job in jobs.items()}
            for future in as_completed(futures):
                future.result()
                yield futures[future]
        except BrokenExecutor:
            self.close()

    def run[Job](
        self, work: Callable[[Job], object], jobs: Sequence[Job], on_death: Callable[[Job], None] | None = None
    ) -> Iterator[None]:
        """Yields as each job ends.

        After a worker's death the first unfinished job runs alone. If it dies again, it goes to `on_death`.
        """
        if self.here:
            yield from map(work, jobs)
            return
        pending = dict(enumerate(jobs))
        while pending:
            for number in self._finishing(work, dict(pending)):
                del pending[number]
                yield
            if pending:
                suspect = pending.pop(min(pending))
                if not list(self._finishing(work, {0: suspect})):
                    if on_death is None:
                        raise InputError("a worker process died twice on the same job; it may be out of memory")
                    on_death(suspect)
                yield


def run_jobs[Job](
    work: Callable[[Job], object], jobs: Sequence[Job], count: int, isolate: bool = False
) -> Iterator[None]:
    """With workers of its own."""
    with Workers(count, isolate) as workers:
        yield from workers.run(work, jobs)
