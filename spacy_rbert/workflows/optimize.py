"""Making an int8 copy of a trained pipeline."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spacy.language import Language
from thinc.api import Model

from ..errors import RbertError, require
from ..files import require_free, staged
from ..io.formats.corpus import read_examples
from ..models.network import Network
from ..models.nodes import encoder_shims, network_shims
from ..models.runtime.int8_export import Sample, export_int8
from ..models.shim import NetworkShim, Sampler
from ..pipeline.loading import compared, corpus_path, find_extractor, load_pipeline
from ..training.scoring import count_gold

CALIBRATION_WINDOWS = 64


class Refused(RbertError):
    """There is no int8 copy: the encoder cannot be exported, or the copy scored too low."""


@dataclass
class Optimized:
    before: dict[str, float]
    after: dict[str, float]
    bytes_before: int
    bytes_after: int


def optimize(
    model: str | Path,
    output: str | Path,
    *,
    dev: str | Path | None = None,
    max_loss: float = 1.0,
    overwrite: bool = False,
    remove_stale: bool = False,
) -> Optimized:
    """Write an int8 copy of a pipeline, unless it is less accurate.

    dev: The corpus to calibrate and compare on. By default, the one that training used.
    max_loss: The most F1 points that may be lost. On a small corpus, two relations' worth may be.
    overwrite: Whether to replace a pipeline at `output`.
    remove_stale: Whether a refusal removes that pipeline, which would pass for a copy of `model`.
    """
    nlp, output = load_pipeline(model), Path(output)
    assert nlp.path
    require_free(output, overwrite, "meta.json", source=nlp.path)
    find_extractor(nlp)
    try:
        before, after = _quantise(nlp, corpus_path(nlp, "dev", dev))
        names = list(compared(before))
        _check_scores(before, after, names, max_loss)
    except Refused as refusal:
        if remove_stale and output.exists():
            shutil.rmtree(output)
        raise Refused(f"{refusal} Nothing was written, and {model} works as it is.") from None
    performance = nlp.meta.get("performance", {})
    performance.update({name: after[name] for name in performance if name in after})
    with staged(output) as draft:
        nlp.to_disk(draft)
    scores = ({name: found[name] for name in names} for found in (before, after))
    return Optimized(next(scores), next(scores), _size(nlp.path), _size(output))


def _quantise(nlp: Language, dev: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Make each network int8, in place. Returns the dev scores before and after."""
    pipes = (pipe for _, pipe in nlp.pipeline)
    models = [pipe.model for pipe in pipes if isinstance(getattr(pipe, "model", None), Model)]  # type: ignore[attr-defined]
    shims = dict.fromkeys(shim for model in models for shim in network_shims(model))
    networks = {shim: shim.trainable.network for shim in shims}
    samplers = {shim: Sampler(CALIBRATION_WINDOWS) for shim in shims}
    examples = read_examples(dev, nlp)
    for shim in shims:
        shim.sampler = samplers[shim]
    before = nlp.evaluate(examples)
    for shim in shims:
        shim.sampler = None
        require(samplers[shim].samples, f"{dev} has no candidate pairs. Name another with --dev.")
        _export(shim, networks[shim], samplers[shim].samples)
    for shared in (shim for model in models for shim in encoder_shims(model)):
        shared.encoder.forget()
    return before, nlp.evaluate(examples)


def _export(shim: NetworkShim, network: Network, samples: list[Sample]) -> None:
    try:
        shim.use_graph(export_int8(network, samples))
    except Exception as error:  # PyTorch's exporter and ONNX Runtime have many of their own.
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        raise Refused(
            f"The encoder {shim.settings.name} cannot be exported to ONNX ({cause}). For int8, "
            "train on one that is laid out as BERT is."
        ) from None


def _check_scores(
    before: dict[str, Any], after: dict[str, Any], names: list[str], max_loss: float
) -> None:
    margin = max(max_loss, 200 / max(count_gold(before), 1)) if max_loss > 0 else max_loss
    for name in names:
        if 100 * (before[name] - after[name]) > margin:
            raise Refused(
                f"int8 lowers {name} from {100 * before[name]:.2f} to {100 * after[name]:.2f}, by "
                f"more than {margin:.2f}. To accept that, raise --max-loss."
            )


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
