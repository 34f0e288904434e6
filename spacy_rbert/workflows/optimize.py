"""Making an int8 copy of a trained pipeline."""

import random
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc
from thinc.api import Model

from ..errors import RbertError, require
from ..files import require_free, staged
from ..io.formats.corpus import read_examples
from ..models.inputs.marking import PlainTokens
from ..models.inputs.windows import Window
from ..models.runtime.int8_export import export_int8
from ..models.shim import NetworkShim
from ..pipeline.loading import COMPARED, corpus_path, find_extractor, load_pipeline

CALIBRATION_WINDOWS = 64


class AccuracyLoss(RbertError):
    """The int8 copy scored too far below the original."""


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
    networks = [(shim, shim.trainable.network) for shim in _shims(nlp)]
    examples = read_examples(corpus_path(nlp, "dev", dev), nlp)
    before = nlp.evaluate(examples)
    docs = [example.reference for example in examples]
    for shim, network in networks:
        shim.use_graph(export_int8(network, _sample_windows(nlp, shim, docs)))
    after = nlp.evaluate(examples)
    gold = sum(scores["support"] for scores in before["rel_per_type"].values())
    margin = max(max_loss, 200 / max(gold, 1)) if max_loss > 0 else max_loss
    names = [name for name in COMPARED if name in before]
    for name in names:
        if 100 * (before[name] - after[name]) > margin:
            if remove_stale and output.exists():
                shutil.rmtree(output)
            raise AccuracyLoss(
                f"int8 lowers {name} from {100 * before[name]:.2f} to {100 * after[name]:.2f}, by "
                f"more than {margin:.2f}, so nothing was written. Use {model} as it is, or raise "
                "--max-loss."
            )
    performance = nlp.meta.get("performance", {})
    performance.update({name: after[name] for name in performance if name in after})
    with staged(output) as draft:
        nlp.to_disk(draft)
    scores = ({name: found[name] for name in names} for found in (before, after))
    return Optimized(next(scores), next(scores), _size(nlp.path), _size(output))


def _shims(nlp: Language) -> list[NetworkShim]:
    models = [getattr(pipe, "model", None) for _, pipe in nlp.components]
    nodes = [node for model in models if isinstance(model, Model) for node in model.walk()]
    return [shim for node in nodes for shim in node.shims if isinstance(shim, NetworkShim)]


def _sample_windows(nlp: Language, shim: NetworkShim, docs: Sequence[Doc]) -> list[Window]:
    extractor = find_extractor(nlp)
    windows: list[Window] = []
    for doc in random.Random(0).sample(docs, len(docs)):
        item = doc if isinstance(shim.layout, PlainTokens) else extractor.candidates(doc)
        windows += islice(shim.windows([item]), 4)
        if len(windows) >= CALIBRATION_WINDOWS:
            break
    require(windows, "The dev corpus has no candidate pairs. Name another with --dev.")
    return windows


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
