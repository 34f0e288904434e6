"""Where shards run: in this process, in local processes, or on a Dask cluster."""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from ..errors import RbertError
from .shards import Result, Shard, Task, load_annotator, process_shard

AHEAD = 3
"""How many shards wait for each worker."""

_AGAIN = "Run the same command again to continue."


def run_shards(
    task: Task, shards: Iterable[Shard], workers: int, scheduler: str | None
) -> Iterator[tuple[Shard, Result]]:
    """Yield each shard with its result, in order."""
    if scheduler:
        return _on_dask(replace(task, threads=1), shards, scheduler)
    if workers > 1:
        threads = max(1, torch.get_num_threads() // workers)
        return _in_processes(replace(task, threads=threads), shards, workers)
    return _here(task, shards)


def _here(task: Task, shards: Iterable[Shard]) -> Iterator[tuple[Shard, Result]]:
    try:
        for shard in shards:
            yield shard, process_shard(task, shard)
    finally:
        load_annotator.cache_clear()


def _in_order(
    submit: Callable[[Shard], Any], shards: Iterable[Shard], workers: Callable[[], int]
) -> Iterator[tuple[Shard, Result]]:
    pending: deque[tuple[Shard, Any]] = deque()
    for shard in shards:
        pending.append((shard, submit(shard)))
        while len(pending) >= AHEAD * max(1, workers()):
            oldest, future = pending.popleft()
            yield oldest, future.result()
    for shard, future in pending:
        yield shard, future.result()


def _in_processes(
    task: Task, shards: Iterable[Shard], count: int
) -> Iterator[tuple[Shard, Result]]:
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _end_with_parent)
    try:
        yield from _in_order(lambda s: pool.submit(process_shard, task, s), shards, lambda: count)
    except BrokenExecutor:
        raise RbertError(f"A worker died, perhaps for lack of memory. {_AGAIN}") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_dask(task: Task, shards: Iterable[Shard], address: str) -> Iterator[tuple[Shard, Result]]:
    try:
        from distributed import Client, KilledWorker
        from distributed.client import FutureCancelledError
        from distributed.comm import CommClosedError
    except ImportError:
        raise RbertError("--scheduler needs Dask. Install this package's `dask` extra.") from None

    lost = f"There is no answer from a Dask scheduler at {address}. Start it. {_AGAIN}"
    try:
        client = Client(address, set_as_default=False)
    except OSError:
        raise RbertError(lost) from None

    def submit(shard: Shard) -> Any:
        # As a partial's arguments, users' text is not searched for Dask's keys and tasks.
        return client.submit(partial(process_shard, task, shard), pure=False)

    with client:
        try:
            yield from _in_order(submit, shards, lambda: sum(client.nthreads().values()))
        except Exception as error:
            # A lost scheduler shows as many kinds of error, whichever call first notices it.
            if client.status != "running" or isinstance(error, CommClosedError):
                raise RbertError(lost) from None
            if isinstance(error, KilledWorker | FutureCancelledError):
                raise RbertError(f"The cluster gave up on a shard ({error}). {_AGAIN}") from None
            raise
