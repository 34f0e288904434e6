"""Running a quantised network in ONNX Runtime.

Each window runs alone, on one thread. So nothing is padded, and a window's activation scales
and result never depend on other text. Threads share the windows out between them.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import torch

from .pieces import Floats
from .windows import Window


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
        return onnxruntime.InferenceSession(self.graph, options, ["CPUExecutionProvider"])

    def run(self, windows: Sequence[Window], out: Floats) -> None:
        """Write each window's rows into `out`."""
        session = self._session
        queue = iter(sorted(windows, key=lambda window: -len(window.ids)))

        def work() -> None:
            for window in queue:
                out[window.rows] = session.run(None, graph_inputs(window))[0]

        helpers = min(torch.get_num_threads(), len(windows)) - 1
        with ThreadPoolExecutor(max(1, helpers)) as pool:
            futures = [pool.submit(work) for _ in range(helpers)]
            work()
            for future in futures:
                future.result()

    def to_dict(self) -> dict[str, bytes]:
        return {"graph": self.graph}


def graph_inputs(window: Window) -> dict[str, np.ndarray]:
    """Give `Network.forward`'s arguments for a batch of one window."""
    return {"ids": window.ids[None], "features": window.features[None], "ranges": window.ranges}
