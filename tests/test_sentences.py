"""Where raw text breaks into sentences, and where an entity can lie."""

import json
import textwrap
from itertools import pairwise

import pytest
import spacy
from helpers import DATA, ROOT, needs_data, triples, with_entities
from hypothesis import given
from hypothesis import strategies as st

from spacy_rbert import read_annotations
from spacy_rbert.doc.sentences import sentence_bounds

NLP = spacy.blank("en", config={"nlp": {"tokenizer": {"@tokenizers": "spacy_rbert.Tokenizer.v1"}}})
EXTRACTOR = NLP.create_pipe("relation_rbert")
STATEMENTS = ["Ada works for Acme", "Zenith employs Bo", "Acme rivals Zenith"]
LAYOUTS = {
    "paragraph": lambda lines: " ".join(f"{line}." for line in lines),
    "bullets": lambda lines: "\n".join(f"- {line}" for line in lines),
    "numbers": lambda lines: "\r\n".join(f"{n}) {line}" for n, line in enumerate(lines, 1)),
    "dots on one line": lambda lines: " ".join(f"• {line}" for line in lines),
    "headlines": "\n".join,
    "blank lines": "\n \n".join,
    "tags": lambda lines: "".join(f"<p>{line}.</p>" for line in lines),
    "list items": lambda lines: "".join(f'<li class="a b">{line}</li>' for line in lines),
    "footnotes": lambda lines: " ".join(f"{line}.[1]" for line in lines),
    "citation numbers": lambda lines: " ".join(f"{line} now.12,13" for line in lines),
    "superscripts": lambda lines: " ".join(f"{line} now.<sup>1</sup>" for line in lines),
    "fixed spaces": lambda lines: ".&nbsp;".join(lines),
}


def pairs(text):
    found = EXTRACTOR.candidates(with_entities(NLP, text))
    return [f"{found.spans[i]}/{found.spans[j]}" for i, j in found.pairs]


def cut_relations(docs):
    """List the gold relations that are no candidates when only the text and entities are given."""
    cut = []
    for gold in docs:
        words, spaces = [t.text for t in gold], [bool(t.whitespace_) for t in gold]
        doc = spacy.tokens.Doc(gold.vocab, words, spaces)
        doc.ents = [doc.char_span(e.start_char, e.end_char, e.label_) for e in gold.ents]
        found = EXTRACTOR.candidates(doc)
        ends = [tuple(sorted(map(found.index, (rel.head, rel.tail)))) for rel in gold._.rels]
        cut += [rel for rel, pair in zip(gold._.rels, ends, strict=True) if pair not in found.pairs]
    return cut


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_layout_joins_two_statements(layout):
    assert pairs(LAYOUTS[layout](STATEMENTS)) == ["Ada/Acme", "Zenith/Bo", "Acme/Zenith"]


@pytest.mark.parametrize("layout", ["paragraph", "headlines", "tags", "list items", "footnotes"])
def test_a_trained_pipeline_finds_the_same_in_each_layout(joint, layout):
    doc = spacy.load(joint / "fp32")(LAYOUTS[layout](STATEMENTS))
    assert triples(doc) == [
        ("Acme", "RIVAL", "Zenith"),
        ("Ada", "WORKS_FOR", "Acme"),
        ("Bo", "WORKS_FOR", "Zenith"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Acme Pty. Ltd. hired Ada.",
        "Acme Mfg. Co. hired Ada.",
        "Acme Oy. Ltd. hired Esq. Ada.",
        "Acme hired Sgt. Ada.",
        "Acme hired Prof. J. R. Ada.",
        "Acme INC. HIRED Ada.",
        "Acme has an asst. manager, Ada.",
        "Acme, the No. 2 insurer, hired Ada.",
        "Acme grows Lycium spp. for Ada.",
        "Acme gave 5 mg i.v. to Ada.",
        "Acme of the U.S. hired Ada.",
        "Acme (see Fig. 2) hired Ada.",
        'Acme asked "why?" and hired Ada.',
        "Acme, the No.2 Insurer, hired Ada.",
        "Acme hired Dipl.-Ing. Ada.",
        "Acme hired\nAda as the chief of its largest division.",
        "Acme bought Yahoo! shares for Ada.",
    ],
)
def test_a_doubtful_break_is_no_break(text):
    assert pairs(text) == ["Acme/Ada"]


@pytest.mark.parametrize(
    "text", ["Bo left Acme Ltd. The board chose Ada.", "Bo left Acme! Ada cried.", "Bo Acme\fAda"]
)
def test_a_sure_break_holds(text):
    assert pairs(text) == ["Bo/Acme"]


def test_abbreviations_in_scientific_text_cut_no_relation():
    docs, _ = read_annotations(ROOT / "tests" / "cases" / "abbreviations.jsonl")
    assert sum(len(doc._.rels) for doc in docs) == 5 and not cut_relations(docs)


@pytest.mark.parametrize("width", [40, 60, 72, 80])
def test_hard_wrapping_changes_no_break(width):
    lines = (ROOT / "assets" / "starter" / "test.jsonl").read_text("utf-8").splitlines()
    texts = [json.loads(line)["text"] for line in lines]
    for start in range(0, len(texts), 5):
        paragraph = " ".join(texts[start : start + 5])
        wrapped = NLP(textwrap.fill(paragraph, width, break_on_hyphens=False))
        plain = NLP(paragraph)
        starts = [[doc[i].idx for i in sentence_bounds(doc)[:-1]] for doc in (wrapped, plain)]
        assert starts[0] == starts[1]


@needs_data
def test_raw_text_keeps_nearly_all_of_conll04s_relations():
    docs, _ = read_annotations(DATA / "conll04" / "conll04_test.json")
    assert len(cut_relations(docs)) <= 2


PARTS = ["Ada", "Acme", "works", ".", " ", "  ", "\n", "\n\n", "\r\n", "<p>", "[1]", "😀", "- "]


@pytest.fixture(scope="module")
def eager(joint):
    """A pipeline that takes nearly every span for an entity."""
    return spacy.load(joint / "fp32", config={"components": {"ner": {"threshold": 1e-30}}})


@given(st.lists(st.sampled_from(PARTS), max_size=30).map("".join))
def test_an_entity_has_no_space_at_an_edge_and_no_break_inside(eager, text):
    bounds = sentence_bounds(NLP(text))
    assert all(start < end for start, end in pairwise(bounds))
    doc = eager(text)
    assert doc.text == text and (doc.ents or "Ada" not in text)
    for ent in doc.ents:
        assert ent.text == ent.text.strip() and "\n\n" not in ent.text.replace("\r", "")
        assert not ent.text.startswith("<p>") and not ent.text.endswith("<p>")
        assert not any(ent.start < bound < ent.end for bound in bounds)


@pytest.mark.parametrize(
    "text", ["Oslo.[1]", "Oslo.¹", "Oslo.12", "Oslo[12],", "<p>Oslo.</p>", "in<br/>Oslo's<b>"]
)
def test_markup_leaves_a_word_its_own_token(text):
    assert "Oslo" in [token.text for token in NLP(text)]
