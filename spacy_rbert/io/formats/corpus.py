"""Reading and writing `.spacy` corpora."""

import zlib
from collections.abc import Iterable
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.training import Corpus, Example
from spacy.vocab import Vocab
from srsly.msgpack import Packer

from ...doc.relation import has_rels
from ...errors import RbertError, require
from ...files import files_in, staged
from ..input_file import InputFile, on_disk


def corpus_bytes(docs: Iterable[Doc]) -> bytes:
    # DocBin would make a packer for each Doc's user_data, which takes longer than all else.
    corpus, pack = DocBin(), Packer(use_bin_type=True).pack
    for doc in docs:
        corpus.add(doc)
        corpus.user_data.append(pack(doc.user_data))
    corpus.store_user_data = True
    return corpus.to_bytes()


def write_corpus(docs: Iterable[Doc], path: Path) -> None:
    with staged(path) as draft:
        draft.write_bytes(corpus_bytes(docs))


def read_corpus(path: Path, vocab: Vocab) -> Iterable[Doc]:
    return unpack_corpus(on_disk(path), vocab)


def unpack_corpus(file: InputFile, vocab: Vocab) -> Iterable[Doc]:
    data = file.read_bytes()
    try:
        return DocBin().from_bytes(data).get_docs(vocab)
    except (ValueError, KeyError, TypeError, zlib.error):
        raise RbertError(
            f"{file}: not a spaCy corpus. Make one with `spacy-rbert convert`."
        ) from None


def read_annotated(path: Path, vocab: Vocab) -> list[Doc]:
    """Read a corpus, or a folder of them, that must have relation annotation."""
    files = [file for file in files_in(path) if file == path or file.suffix == ".spacy"]
    docs = [doc for file in files for doc in read_corpus(file, vocab)]
    require(
        any(map(has_rels, docs)),
        f"{path}: no document has relation annotation. Make the corpus with `spacy-rbert convert`, "
        "or save your DocBin with store_user_data=True.",
    )
    return docs


def read_examples(path: Path, nlp: Language) -> list[Example]:
    """Pair each gold Doc with its bare text, as `spacy evaluate` does."""
    return list(Corpus(path).make_examples(nlp, read_annotated(path, nlp.vocab)))
