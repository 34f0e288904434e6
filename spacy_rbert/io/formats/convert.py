"""From annotation files to Docs, with an account of everything that was in them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from ...doc.entities import OVERLAPPING_KEY
from ...errors import RbertError, require
from .account import Account
from .copies import settle_copies
from .corpus import write_corpus
from .detect import Annotations, find_annotations, read_records
from .docs import record_to_doc
from .offsets import settle_offsets
from .record import Record, Remark
from .unfinished import settle_unfinished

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
    finished: bool | None = None,
) -> Account:
    """Write the annotations in a file, folder or archive as a `.spacy` corpus."""
    source, output = Path(source), Path(output)
    require(output.suffix == ".spacy", f"{output}: name the output file something.spacy.")
    require(source.resolve() != output.resolve(), f"{output} is the input. Name another output.")
    docs, account = read_annotations(
        source, format=format, lang=lang, negative=negative, finished=finished
    )
    write_corpus(docs, output)
    return account


def read_annotations(
    source: str | Path,
    *,
    format: str | None = None,
    lang: str = "en",
    negative: Collection[str] | None = None,
    finished: bool | None = None,
) -> tuple[list[Doc], Account]:
    """Read the annotations in a file, folder or archive as Docs.

    format: The format's name. By default, it is recognised from the records.
    lang: The spaCy language that tokenises the text.
    negative: The labels that mean "no relation", in place of the usual ones.
    finished: Whether the texts with no relation are negatives, or not annotated yet. By default,
        the format and the corpus as a whole decide.
    """
    found, remarks = find_annotations(Path(source), format)
    return read_files(str(source), found, remarks, blank(lang), negative, finished)


def read_files(
    name: str,
    found: Sequence[Annotations],
    remarks: list[Remark],
    nlp: Language,
    negative: Collection[str] | None,
    finished: bool | None,
) -> tuple[list[Doc], Account]:
    """Read files as one corpus. Its account starts with the given remarks."""
    account = Account({annotations.format for annotations in found})
    account.add_remarks(remarks)
    usable = [
        (format, record)
        for format, record in read_records(found, nlp.vocab)
        if _settle(record, negative, account)
    ]
    docs = []
    for record in settle_unfinished(settle_copies(usable, account), finished, account):
        docs.append(record_to_doc(nlp, record))
        account.records.kept += 1
        account.overlapping += OVERLAPPING_KEY in docs[-1].spans
        account.entities_only += not record.relations_annotated
        entities = len(set(record.mentions))
        relations = len({(head[:2], tail[:2], label) for head, tail, label in record.edges})
        relations += len(set(record.facts))
        account.entities.kept += entities
        account.entities.merged += len(record.mentions) - entities
        account.relations.kept += relations
        account.relations.merged += record.n_links - relations
    _require_relations(name, account)
    return docs, account


def _require_relations(name: str, account: Account) -> None:
    """Refuse a corpus of which nothing is left to learn relations from."""
    lost = [remark for remark in account.remarks if remark.action == "left out"]
    order = ["entity", "relation", "record", "other"]
    if not account.records.kept:
        order.insert(0, "record")
    reasons = Counter(remark.reason for remark in lost)
    cause = min(lost, key=lambda x: (order.index(x.kind), -reasons[x.reason]), default=None)
    why = f" {cause.place}: {cause.reason}." if cause else ""
    relations = account.relations
    require(account.records.kept, f"{name} holds no usable records.{why} Check the export.")
    require(
        relations.kept or not relations.left_out,
        f"{name}: all {relations.read} relations were lost.{why} Correct the annotations.",
    )
    require(
        relations.kept or not relations.negative,
        f'{name}: every label means "no relation": {", ".join(account.negative_labels)}. Name '
        "the labels that do with --negative.",
    )
    require(
        account.records.kept > account.entities_only,
        f"{name} has entities but no relations. Annotate relations, and export them too.",
    )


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


def _settle(record: Record, negative: Collection[str] | None, account: Account) -> bool:
    """Settle a record's offsets and labels. Returns whether it can be used."""
    if reason := record.unusable or (not record.text.strip() and "no text"):
        account.add_remarks(record.remarks)
        account.leave_out(record, reason)
        return False
    require(
        not re.search("[\ud800-\udfff]", record.text),
        f"{record.place}: the text holds half of a surrogate pair. Remove that character.",
    )
    settle_offsets(record)
    account.add_remarks(record.remarks)
    lost = {remark.kind for remark in record.remarks if remark.action == "left out"}
    if record.n_links:  # Even a label that means "no relation" shows that someone looked.
        record.decided = True
    elif record.doc is None and ("relation" in lost or ("entity" in lost and not record.mentions)):
        if not (record.mentions and record.all_entities):
            first = next(x for x in record.remarks if x.kind in ("entity", "relation"))
            account.leave_out(record, f"its annotation was left out ({first.reason})")
            return False
        account.note_change(record, "used for entities only, since its relations were left out")
        record.decided, record.relations_annotated = True, False
    _drop_negatives(record, negative, account)
    return True


def _drop_negatives(record: Record, negative: Collection[str] | None, account: Account) -> None:
    usual = _NEGATIVE if record.all_entities else _NEGATIVE_FOR_PAIRS
    if record.literal_labels:
        usual = set()

    def is_negative(label: str) -> bool:
        plain = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", label).lower())
        return plain in usual if negative is None else label in negative

    labels = [edge.label for edge in record.edges] + [fact.label for fact in record.facts]
    dropped = list(filter(is_negative, labels))
    account.negative_labels.update(dropped)
    account.relations.negative += len(dropped)
    record.edges = [edge for edge in record.edges if edge.label not in dropped]
    record.facts = [fact for fact in record.facts if fact.label not in dropped]
