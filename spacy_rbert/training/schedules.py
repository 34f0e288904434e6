"""A learning-rate schedule."""

from collections.abc import Iterable
from typing import Self

from spacy.util import registry

from ..errors import require


class LinearSchedule:
    """Rises to a peak, then falls. It is never 0, so a loop that does not step it still learns."""

    def __init__(self, peak: float, steps: int, warmup: float) -> None:
        self._peak = peak
        self._steps = steps
        self._warmup_steps = max(1.0, warmup * steps)
        self._step = 0

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> float:
        self._step += 1
        left = max(1, self._steps - self._step + 1)
        falling = left / (self._steps - self._warmup_steps + 1)
        return self._peak * min(self._step / self._warmup_steps, falling)


@registry.schedules("spacy_rbert.LinearSchedule.v1")
def build_linear_schedule(*, peak: float, steps: int, warmup: float = 0.0) -> Iterable[float]:
    """Build a schedule over `steps` updates, of which the share `warmup` rises to `peak`."""
    require(steps > 0 and 0 <= warmup < 1, "The schedule needs steps above 0 and warmup below 1.")
    return LinearSchedule(peak, steps, warmup)
