"""Trainable relation extraction for spaCy, built on R-BERT."""

from .doc.concepts import Concept
from .doc.fact import Fact
from .doc.relation import Relation
from .doc.rows import to_rows
from .errors import RbertError
from .evaluation.evaluation import evaluate
from .evaluation.inspection import inspect
from .evaluation.render import render
from .io.formats.convert import convert, read_annotations
from .jobs.job import extract
from .pipeline import factories as factories
from .pipeline.extractor import RelationExtractor
from .pipeline.fact_extractor import FactExtractor
from .pipeline.span_recogniser import SpanRecogniser
from .pipeline.tagger import EntityTagger
from .training.scoring import score_facts, score_relations
from .workflows.adapt import adapt
from .workflows.distill import distill
from .workflows.init import init
from .workflows.optimize import optimize
from .workflows.suggest import suggest

__all__ = [
    "Concept",
    "EntityTagger",
    "Fact",
    "FactExtractor",
    "RbertError",
    "Relation",
    "RelationExtractor",
    "SpanRecogniser",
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
    "score_facts",
    "score_relations",
    "suggest",
    "to_rows",
]
