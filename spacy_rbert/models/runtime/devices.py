"""Choosing a GPU, and the number of threads in a worker process."""

import multiprocessing
import os

import torch
from thinc.api import require_gpu

from ...errors import RbertError


def use_gpu(gpu_id: int) -> None:
    """Run on a GPU from here on, unless the id is negative."""
    if gpu_id < 0:
        return
    try:
        require_gpu(gpu_id)
    except ValueError as error:
        raise RbertError(
            f"Cannot use GPU {gpu_id}. NVIDIA's need a CUDA build of PyTorch and this package's "
            f"`cuda12` or `cuda13` extra. For the CPU, set --gpu-id -1. ({error})"
        ) from None


class WorkerThreads:
    """Gives each of `nlp.pipe`'s worker processes one thread, and any forked process too, since
    OpenMP would hang there. Other processes keep their threads."""

    def __init__(self) -> None:
        self._pid = os.getpid()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return WorkerThreads, ()

    def limit(self) -> None:
        target = getattr(multiprocessing.current_process(), "_target", None)
        if self._pid != os.getpid() or getattr(target, "__module__", "") == "spacy.language":
            self._pid = os.getpid()
            torch.set_num_threads(1)
