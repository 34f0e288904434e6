"""Trainable relation extraction for spaCy, built on R-BERT."""

from . import training as training
from .batch.job import extract
from .component import RelationExtractor
from .errors import RbertError
from .formats.convert import convert, read_annotations
from .recipes.adapt import adapt
from .recipes.distill import distill
from .recipes.init import init
from .recipes.optimize import optimize
from .recogniser import EntityTagger
from .relation import Relation
from .reports.evaluation import evaluate
from .reports.inspection import inspect
from .reports.render import render
from .scoring import score_relations

__all__ = [
    "EntityTagger",
    "RbertError",
    "Relation",
    "RelationExtractor",
    "adapt",
    "convert",
    "distill",
    "evaluate",
    "extract",
    "init",
    "inspect",
    "optimize",
    "read_annotations",
    "render",
    "score_relations",
]
