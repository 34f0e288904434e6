"""Running a quantised network in ONNX Runtime.

Each window runs on one thread: alone or, where the graph's scales are fixed, with others of its
length. So nothing is padded, and its result never depends on other text. Threads share out the
windows between them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import torch
from spacy.util import minibatch

from ..inputs.pieces import Floats
from ..inputs.windows import Output, Window

MADE_TOGETHER = 1024
"""How many windows are made in one go. One at a time, between runs of the graph, is slower."""
STACKED_PIECES = 256
"""More pieces than this in one run are no faster."""


class Int8Runtime:
    def __init__(self, graph: bytes) -> None:
        self.graph = graph

    def __getstate__(self) -> dict[str, Any]:
        return {"graph": self.graph}

    @cached_property
    def _session(self) -> Any:
        import onnxruntime  # Here, so that other pipelines do not wait for the import.

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # A session with no threads of its own survives a fork.
        options.enable_mem_pattern = False  # It would keep a plan for every shape that it sees.
        return onnxruntime.InferenceSession(
            self.graph,
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # Several times slower than its parts.
        )

    @cached_property
    def _input_names(self) -> list[str]:
        return [argument.name for argument in self._session.get_inputs()]

    def run_one(self, inputs: tuple[np.ndarray, ...]) -> Floats:
        return self._session.run(None, dict(zip(self._input_names, inputs, strict=True)))[0]

    def run(self, windows: Iterator[Window], table: Floats | None) -> Iterator[Output]:
        """Give each window's rows. With a table of states, the windows' ids are rows of it."""
        assert self._input_names  # The session is made here, before threads can each make one.
        for some in minibatch(windows, MADE_TOGETHER):
            yield from self._share(some, table)

    def _share(self, windows: list[Window], table: Floats | None) -> list[Output]:
        takes_several = self._session.get_inputs()[0].shape[0] != 1
        stacks = _by_length(windows) if takes_several else [[window] for window in windows]
        queue, outputs = iter(stacks), []

        def work() -> None:
            for stack in queue:
                rows = np.concatenate([window.rows for window in stack])
                outputs.append((rows, self.run_one(graph_inputs(stack, table))))

        threads = min(torch.get_num_threads(), len(stacks))
        with ThreadPoolExecutor(threads) as pool:
            helpers = [pool.submit(work) for _ in range(threads - 1)]
            try:
                work()
            finally:
                stacks.clear()  # On Ctrl-C, the helpers stop too.
            for helper in helpers:
                helper.result()
        return outputs

    def to_dict(self) -> dict[str, bytes]:
        return {"graph": self.graph}


def _by_length(windows: Sequence[Window]) -> list[list[Window]]:
    """Group windows of one length, the longest first, so that the threads end together."""
    groups = defaultdict(list)
    for window in windows:
        groups[len(window.ids)].append(window)
    return [
        stack
        for length in sorted(groups, reverse=True)
        for stack in minibatch(groups[length], max(1, STACKED_PIECES // length))
    ]


def graph_inputs(windows: Sequence[Window], table: Floats | None) -> tuple[np.ndarray, ...]:
    """Give `Network.forward`'s arguments for windows of one length."""
    ids = np.array([window.ids for window in windows])
    features = np.array([window.features for window in windows])
    ranges = [window.ranges + i * (ids.shape[1] + 1) for i, window in enumerate(windows)]
    return ids if table is None else table[ids], features, np.concatenate(ranges)
