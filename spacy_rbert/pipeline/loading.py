"""Loading a user's pipeline, and finding our component in it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language

from ..errors import RbertError, require
from ..training.scoring import AGREEMENT, is_agreement
from .extractor import RelationExtractor


def compared(scores: Mapping[str, Any]) -> dict[str, float]:
    """Pick the scores by which one pipeline is compared with another."""
    prefix = AGREEMENT * is_agreement(scores)
    unit = prefix + ("rel" if f"{prefix}rel_micro_f" in scores else "fact")
    names = f"{unit}_micro_f", f"{unit}_e2e_micro_f"
    return {name: scores[name] for name in names if scores.get(name) is not None}


def load_pipeline(name: str | Path) -> Language:
    try:
        return spacy.load(name)
    except OSError as error:
        raise RbertError(
            f"Cannot load the pipeline {name}. Give an installed package, or a folder such as "
            f"training/starter/small/model-best. ({error})"
        ) from None
    except (RbertError, MemoryError):
        raise
    except Exception as error:  # spaCy passes on whatever the reader of each file raised.
        raise RbertError(
            f"The pipeline {name} is damaged, or needs a package that is not installed. Copy it "
            f"again, or train it anew. ({str(error).strip()[:300]})"
        ) from None


def find_extractor(nlp: Language) -> RelationExtractor:
    for _, pipe in nlp.pipeline:
        if isinstance(pipe, RelationExtractor):
            return pipe
    raise RbertError(
        f"The pipeline {nlp.pipe_names} has no relation_rbert component. "
        "Train one with `spacy project run train`."
    )


def own_corpus(nlp: Language, split: str) -> Path | None:
    """Find the train or dev corpus of a pipeline, in the project that holds it or from here."""
    if not (path := nlp.config["paths"].get(split)):
        return None
    projects = [*nlp.path.resolve().parents] if nlp.path else []
    return next((root / path for root in [*projects, Path()] if (root / path).exists()), None)


def corpus_path(nlp: Language, split: str, given: str | Path | None) -> Path:
    """Find the train or dev corpus: the one given, or else the one that trained the pipeline."""
    path = given or own_corpus(nlp, split)
    require(
        path and Path(path).exists(), f"The {split} corpus was not found. Name it with --{split}."
    )
    return Path(str(path))
