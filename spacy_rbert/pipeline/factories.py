"""The factories of `relation_rbert` and `ner_rbert`. docs/reference.md describes the settings."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from thinc.api import Model

from ..doc import tokens as tokens
from ..doc.fact import has_bare_facts
from ..models import architectures as architectures
from ..models.nodes import scores_spans
from ..training import batchers as batchers
from ..training import schedules as schedules
from ..training.bags import FactBags
from ..training.objectives import Objective
from ..training.survey import Survey
from . import escaping as escaping
from . import suggester as suggester
from .extractor import Cfg, RelationExtractor
from .fact_extractor import FactExtractor
from .recogniser import Recogniser
from .span_recogniser import SpanRecogniser
from .storage import share_encoders
from .tagger import EntityTagger


@Language.factory(
    "relation_rbert",
    requires=["doc.ents"],
    assigns=["doc._.rels"],
    default_config={
        "model": {"@architectures": "spacy_rbert.RBert.v1"},
        "suggester": {"@misc": "spacy_rbert.PairSuggester.v1"},
        "objective": {"@misc": "spacy_rbert.GoldPairs.v1"},
        "scorer": {"@scorers": "spacy_rbert.RelationScorer.v1"},
        "threshold": 0.0,
        "no_relation_weight": 1.0,
        "schema": {},
        "strict_types": False,
        "symmetric": [],
        "spans_key": None,
        "entity_map": {},
        "label_smoothing": 0.0,
        "mistake_rate": 0.0,
    },
    default_score_weights={
        "rel_micro_p": 0.0,
        "rel_micro_r": 0.0,
        "rel_micro_f": 1.0,
        "rel_macro_f": 0.0,
        "rel_per_type": None,
    },
)
def make_relation_extractor(
    nlp: Language,
    name: str,
    model: Model,
    suggester: Callable,
    objective: Objective,
    scorer: Callable | None,
    threshold: float,
    no_relation_weight: float,
    schema: dict[str, Any] | list[Any],
    strict_types: bool,
    symmetric: list[str],
    spans_key: str | None,
    entity_map: dict[str, str],
    label_smoothing: float,
    mistake_rate: float,
) -> RelationExtractor:
    share_encoders(nlp, model)
    cfg = Cfg(
        threshold=threshold,
        no_relation_weight=no_relation_weight,
        schema=schema,
        strict_types=strict_types,
        symmetric=symmetric,
        spans_key=spans_key,
        entity_map=entity_map,
        label_smoothing=label_smoothing,
        mistake_rate=mistake_rate,
    )
    parts: Any = {"suggester": suggester, "objective": objective, "scorer": scorer}
    kind = FactExtractor if isinstance(objective, FactBags) else RelationExtractor
    return kind(nlp.vocab, model, name, **parts, cfg=copy.deepcopy(cfg))


@Language.factory(
    "ner_rbert",
    assigns=["doc.ents", "token.ent_iob", "token.ent_type"],
    default_config={
        "model": {
            "@architectures": "spacy.Tagger.v2",
            "tok2vec": {"@architectures": "spacy_rbert.Tok2Vec.v1"},
        },
        "threshold": 0.2,
    },
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
)
def make_recogniser(nlp: Language, name: str, model: Model, threshold: float) -> Recogniser:
    share_encoders(nlp, model)
    if scores_spans(model):
        return SpanRecogniser(nlp.vocab, model, name, threshold)
    return EntityTagger(nlp.vocab, model, name)


def survey_corpus(docs: Sequence[Doc], nlp: Language, settings: dict[str, Any]) -> Survey:
    """Count what a new `relation_rbert` would learn from a corpus. If that has facts alone and the
    settings name no objective, it is a model of facts, as it would be in the project."""
    settings = {name: value for name, value in settings.items() if name != "factory"}
    if "objective" not in settings and has_bare_facts(docs):
        settings["objective"] = {"@misc": "spacy_rbert.FactBags.v1"}
        settings["suggester"] = {"@misc": "spacy_rbert.DocumentSuggester.v1"}
    extractor: Any = nlp.add_pipe("relation_rbert", config=settings)
    return extractor.survey(docs)
