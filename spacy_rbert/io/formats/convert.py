"""From annotation files to Docs, with an account of everything that was in them."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from ...doc.entities import OVERLAPPING_KEY
from ...errors import RbertError, require
from .account import Account
from .corpus import write_corpus
from .detect import find_sources
from .docs import record_to_doc
from .offsets import settle_offsets
from .record import Record, Remark

_NEGATIVE = {"norelation", "norel", "none", "notrelated", "unrelated"}
# Where each record holds one pair, some label has to stand for "no relation".
_NEGATIVE_FOR_PAIRS = _NEGATIVE | {"other", "na", "unknown", "nil"}


def convert(
    source: str | Path,
    output: str | Path,
    *,
    format: str | None = None,
    lang: str = "en",
    negative: Collection[str] | None = None,
) -> Account:
    """Write the annotations in a file or folder as a `.spacy` corpus."""
    source, output = Path(source), Path(output)
    require(output.suffix == ".spacy", f"{output}: name the output file something.spacy.")
    require(source.resolve() != output.resolve(), f"{output} is the input. Name another output.")
    docs, account = read_annotations(source, format=format, lang=lang, negative=negative)
    write_corpus(docs, output)
    return account


def read_annotations(
    source: str | Path,
    *,
    format: str | None = None,
    lang: str = "en",
    negative: Collection[str] | None = None,
) -> tuple[list[Doc], Account]:
    """Read the annotations in a file or folder as Docs.

    format: The format's name. By default, it is recognised from the records.
    lang: The spaCy language that tokenises the text.
    negative: The labels that mean "no relation", in place of the usual ones.
    """
    nlp, account = blank(lang), Account()
    records: dict[object, Record] = {}
    for path, reader in find_sources(Path(source), format, account):
        account.formats.add(reader.name)
        for record in _usable(reader.read(path), account):
            _drop_negatives(record, negative, account)
            key = (record.text, frozenset(record.mentions)) if reader.repeats else len(records)
            if (first := records.setdefault(key, record)) is not record:
                account.records.merged += 1
                first.mentions += record.mentions
                first.edges += record.edges
    if not records:
        why = (
            f" {account.remarks[0].place}: {account.remarks[0].reason}." if account.remarks else ""
        )
        raise RbertError(f"{source} holds no usable records.{why} Export the annotations again.")
    docs = []
    for record in records.values():
        docs.append(record_to_doc(nlp, record))
        account.records.kept += 1
        account.overlapping += OVERLAPPING_KEY in docs[-1].spans
        entities = len(set(record.mentions))
        relations = len({(head[:2], tail[:2], label) for head, tail, label in record.edges})
        account.entities.kept += entities
        account.entities.merged += len(record.mentions) - entities
        account.relations.kept += relations
        account.relations.merged += len(record.edges) - relations
    return docs, account


def blank(lang: str) -> Language:
    try:
        nlp = spacy.blank(lang)
    except ImportError as error:
        raise RbertError(
            f"spaCy cannot tokenise {lang!r}. Give a language code such as en, or xx for any "
            f"language. ({error})"
        ) from None
    nlp.max_length = 2**30  # The usual limit guards the parser's memory, not the tokenizer's.
    return nlp


def _usable(records: Iterable[Record], account: Account) -> Iterable[Record]:
    for record in records:
        if reason := record.unusable or (not record.text.strip() and "no text"):
            record.remarks.append(Remark("left out", "record", reason, record.place, ""))
            account.entities.left_out += len(record.mentions)
            account.relations.left_out += len(record.edges)
            account.add_remarks(record.remarks)
            continue
        require(
            not re.search("[\ud800-\udfff]", record.text),
            f"{record.place}: the text holds half of a surrogate pair. Remove that character.",
        )
        settle_offsets(record)
        account.add_remarks(record.remarks)
        yield record


def _drop_negatives(record: Record, negative: Collection[str] | None, account: Account) -> None:
    usual = _NEGATIVE if record.all_entities else _NEGATIVE_FOR_PAIRS
    if record.literal_labels:
        usual = set()
    edges, record.edges = record.edges, []
    for edge in edges:
        plain = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", edge.label).lower())
        if plain in usual if negative is None else edge.label in negative:
            account.negative_labels[edge.label] += 1
            account.relations.negative += 1
        else:
            record.edges.append(edge)
