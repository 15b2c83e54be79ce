"""A Ray cluster as an executor. Its nodes must have drivewm installed, and share this machine's files."""

import os
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from drivewm.core.errors import InputError
from drivewm.core.extras import require

RETRIES = 3  # for a job whose worker or node is lost


def _in_folder(folder: Path, work: Callable[..., Any], *arguments: Any) -> InputError | None:
    """Relative paths mean what they do to the command. Ray would wrap an error of ours in a traceback."""
    if not folder.is_dir():
        return InputError(f"{folder}: a node of the Ray cluster cannot see it; all must share the files")
    os.chdir(folder)
    try:
        work(*arguments)
    except InputError as error:
        return error
    return None


class Cluster(Executor):
    def __init__(self, address: str, gpu: bool) -> None:
        require("ray", "--ray")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        import ray

        self._ours = not ray.is_initialized()
        try:
            if self._ours:
                ray.init(address, include_dashboard=False, logging_level="error")
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"--ray {address}: {' '.join(str(error).split())[:200]}") from error
        if gpu and not ray.cluster_resources().get("GPU"):
            raise InputError(f"--ray {address}: the cluster has no GPU; pass --device cpu")
        self._task = ray.remote(num_gpus=int(gpu), max_calls=0, max_retries=RETRIES)(_in_folder)
        self._running: set[Any] = set()

    def submit(self, work: Callable[..., Any], /, *arguments: Any) -> Future:  # type: ignore[override]
        from ray.exceptions import RayError, RayTaskError

        reference, future = self._task.remote(Path.cwd(), work, *arguments), Future[None]()
        self._running.add(reference)

        def finish(done: Future) -> None:
            self._running.discard(reference)
            error = done.exception() or done.result()
            lost = isinstance(error, RayError) and not isinstance(error, RayTaskError)
            future.set_exception(BrokenExecutor(error) if lost else error) if error else future.set_result(None)

        reference.future().add_done_callback(finish)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        import ray

        for reference in list(self._running):
            with suppress(ray.exceptions.RayError):
                ray.cancel(reference, force=True)
        if self._ours:
            ray.shutdown()
