"""Trainable relation extraction for spaCy, built on R-BERT."""

from . import training as training
from .component import RelationExtractor
from .errors import RbertError
from .relation import Relation
from .scoring import score_relations

__all__ = ["RbertError", "Relation", "RelationExtractor", "score_relations"]
