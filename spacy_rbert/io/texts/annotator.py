"""Running a pipeline on input documents, each with the entities that it should have."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from spacy.language import Language
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc
from spacy.util import minibatch

from ...doc.entities import entity_spans, set_entities
from ...errors import RbertError, require
from ...models.runtime.devices import use_gpu
from ...pipeline.hub_recogniser import load_recogniser
from ...pipeline.loading import find_extractor, load_pipeline
from ..formats.docs import record_to_doc
from ..formats.native import Entity
from ..formats.offsets import settle_offsets
from ..formats.record import Record
from .limits import check_entities, check_text
from .sources import Item

BATCH = 128
NO_ENTITIES = (
    "nothing gives this pipeline entities: add --ner PIPELINE, such as en_core_web_sm, or give "
    'each record "ents" with "start", "end" and "label"'
)


@dataclass(frozen=True)
class Setup:
    """The pipelines and settings that decide a document's result."""

    model: str
    ner: str | None = None
    threshold: float | None = None
    entity_map: tuple[tuple[str, str], ...] = ()
    entity_types: tuple[str, ...] = ()
    gpu_id: int = -1


class Annotator:
    def __init__(
        self, setup: Setup, *, relations: bool = True, nlp: Language | None = None
    ) -> None:
        """Load the pipelines. Without `relations`, Docs get their entities and no more.

        nlp: The setup's model, if it is loaded already.
        """
        use_gpu(setup.gpu_id)
        self.nlp = nlp or load_pipeline(setup.model)
        self.ner = load_recogniser(setup.ner, str(self.nlp.lang)) if setup.ner else None
        self.extractor = find_extractor(self.nlp)
        self.spans_key = self.extractor.cfg["spans_key"]
        self.extractor.cfg["entity_map"].update(setup.entity_map)
        if setup.threshold is not None:
            self.extractor.cfg["threshold"] = setup.threshold
        self._entity_types = {name.casefold() for name in setup.entity_types}
        position = self.nlp.pipe_names.index(self.extractor.name)
        self._before = self.nlp.pipe_names[:position]
        self._after = self.nlp.pipe_names[position:] if relations else []
        self._recognisers = _recognisers(self.nlp, self._before)
        require(
            not self.ner or _recognisers(self.ner, self.ner.pipe_names, or_unknown=True),
            f"The pipeline {setup.ner} finds no entities. Give --ner one that does.",
        )
        self.finds_entities = bool(
            self.ner or _recognisers(self.nlp, self._before, or_unknown=True)
        )
        self._check_entity_types()

    def _names(self, entity_type: str) -> set[str]:
        """Give the names by which --entity-type can mean a type."""
        mapped = self.extractor.cfg["entity_map"].get(entity_type, entity_type)
        return {entity_type.casefold(), mapped.casefold()}

    def _wants(self, entity_type: str) -> bool:
        return not self._entity_types or bool(self._entity_types & self._names(entity_type))

    def found_types(self) -> set[str] | None:
        """Name the types that the recognisers find, unless they can be any."""
        pipes = [self.nlp.get_pipe(name) for name in self._recognisers]
        if self.ner:
            pipes += map(self.ner.get_pipe, _recognisers(self.ner, self.ner.pipe_names))
        if not pipes or not all(hasattr(pipe, "labels") for pipe in pipes):
            return None
        return {label for pipe in pipes for label in getattr(pipe, "labels", ())}

    def _check_entity_types(self) -> None:
        """Refuse an --entity-type that neither the recognisers nor the relation model know."""
        if (known := self.found_types()) is None:
            return
        known.update(self.extractor.scheme.entity_types, self.extractor.cfg["entity_map"])
        unknown = self._entity_types.difference(*map(self._names, known))
        require(not unknown, f"No type is called {sorted(unknown)}. Choose from {sorted(known)}.")

    def annotate(self, items: Sequence[Item]) -> list[Doc | str]:
        """Give each item's Doc, or the reason that it has none."""
        results = [self._start(item) for item in items]
        for given in False, True:
            indices = [
                i
                for i, item in enumerate(items)
                if isinstance(results[i], Doc) and item.brings_entities == given
            ]
            try:
                docs = self._finish([results[i] for i in indices], given)
            except ValueError:  # Find the documents that are to blame.
                docs = [self._alone(items[i], given) for i in indices]
            for i, doc in zip(indices, docs, strict=True):
                results[i] = doc
        return results

    def docs(self, items: Iterable[Item]) -> Iterator[Doc]:
        """Yield each item's Doc. One that has none is an error."""
        for batch in minibatch(items, BATCH):
            for item, doc in zip(batch, self.annotate(batch), strict=True):
                if isinstance(doc, str):
                    raise RbertError(f"{item.place}: {doc}.")
                yield doc

    def _start(self, item: Item) -> Any:
        nlp = self.nlp if item.brings_entities else self.ner or self.nlp
        try:
            require(not item.problem, item.problem or "")
            check_text(str(item.id), splits_at_spaces=False)
            check_text(item.text, isinstance(nlp.tokenizer, Tokenizer))
            if item.brings_entities:
                return self._with_own_entities(item)
            require(self.finds_entities, NO_ENTITIES)
            return nlp.make_doc(item.text)
        except ValueError as error:
            return str(error).removeprefix(f"{item.place}: ")

    def _with_own_entities(self, item: Item) -> Doc:
        try:
            check = (
                _entities().validate_json if type(item.ents) is str else _entities().validate_python
            )
            mentions = [entity.mention() for entity in check(item.ents)]
        except ValidationError:
            raise RbertError(
                '"ents" must be a list with "start", "end" and "label" in each'
            ) from None
        record = Record(
            item.place, item.text, mentions, sentences=item.sentences, exact_offsets=True
        )
        settle_offsets(record)
        for remark in record.remarks:
            require(remark.action != "left out", f"an entity: {remark.reason} ({remark.detail})")
        return record_to_doc(self.nlp, record)

    def _alone(self, item: Item, given: bool) -> Doc | str:
        try:
            return self._finish([self._start(item)], given)[0]
        except ValueError as error:
            return str(error)

    def _finish(self, docs: list[Doc], given: bool) -> list[Any]:
        if given:
            docs = _run(self.nlp, [n for n in self._before if n not in self._recognisers], docs)
        elif self.ner:
            docs = list(self.ner.pipe(docs))
        else:
            docs = _run(self.nlp, self._before, docs)
        own_key = None if given or self.ner else self.spans_key
        for doc in docs:
            if self._entity_types or own_key != self.spans_key:
                kept = [span for span in entity_spans(doc, own_key) if self._wants(span.label_)]
                if self.spans_key:
                    doc.spans[self.spans_key] = kept
                else:
                    set_entities(doc, kept)
            check_entities(doc, self.spans_key)
        return _run(self.nlp, self._after, docs)


@cache
def _entities() -> TypeAdapter[list[Entity]]:
    return TypeAdapter(list[Entity])


def _recognisers(nlp: Language, names: Iterable[str], or_unknown: bool = False) -> list[str]:
    """Name the components that set entities or, on request, do not say what they set."""
    assigned = {name: set(nlp.get_pipe_meta(name).assigns) for name in names}
    return [
        name
        for name, assigns in assigned.items()
        if assigns & {"doc.ents", "doc.spans"} or (or_unknown and not assigns)
    ]


def _run(nlp: Language, names: Sequence[str], docs: list[Doc]) -> list[Doc]:
    return list(nlp.pipe(docs, disable=[name for name in nlp.pipe_names if name not in names]))
