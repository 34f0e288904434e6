"""Running a quantised network in ONNX Runtime.

Each window runs alone, on one thread. So nothing is padded, and a window's activation scales
and result never depend on other text. Threads share the windows out between them.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import torch
from spacy.util import minibatch

from ..inputs.pieces import Floats
from ..inputs.windows import Output, Window

MADE_TOGETHER = 256
"""How many windows are made in one go. One at a time, between runs of the graph, is slower."""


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
        queue, outputs = iter(windows), []

        def work() -> None:
            for window in queue:
                outputs.append((window.rows, self.run_one(graph_inputs(window, table))))

        threads = min(torch.get_num_threads(), len(windows))
        with ThreadPoolExecutor(threads) as pool:
            helpers = [pool.submit(work) for _ in range(threads - 1)]
            try:
                work()
            finally:
                windows.clear()  # On Ctrl-C, the helpers stop too.
            for helper in helpers:
                helper.result()
        return outputs

    def to_dict(self) -> dict[str, bytes]:
        return {"graph": self.graph}


def graph_inputs(window: Window, table: Floats | None) -> tuple[np.ndarray, ...]:
    """Give `Network.forward`'s arguments for a batch of one window."""
    inputs = window.ids if table is None else table[window.ids]
    return inputs[None], window.features[None], window.ranges
