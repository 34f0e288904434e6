"""A model from a schema of sentences: `init --schema --texts`."""

import json
import sqlite3

import pytest
import spacy
import yaml
from helpers import cli, quicken, run_commands, sentences_of, triples, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from spacy_rbert import RbertError, init
from spacy_rbert.io.formats.corpus import read_annotated
from spacy_rbert.models import entailment
from spacy_rbert.teachers import labelling
from spacy_rbert.teachers.texts import passages

VOCAB = spacy.blank("en").vocab
WORKS_FOR = 'WORKS_FOR: {head: PERSON, tail: ORG, says: "{head} works for {tail}."}\n'
FOUNDED = 'FOUNDED:\n  head: PERSON\n  tail: [ORG]\n  says: ["{head} founded {tail}."]\n'


@pytest.fixture
def start(tmp_path, teacher, encoder):
    def run(schema=WORKS_FOR + FOUNDED, records=None, fields=("text", "ents"), **options):
        (tmp_path / "relations.yml").write_bytes(schema.encode())
        texts = write_jsonl(tmp_path / "texts.jsonl", records or sentences_of(), fields)
        options = {"schema": tmp_path / "relations.yml", "teacher": teacher} | options
        init(tmp_path / "project", texts=texts, **options)
        quicken(tmp_path / "project", encoder)
        return tmp_path / "project"

    return run


def prepared(project, split="train"):
    return read_annotated(project / "corpus" / "data" / f"{split}.spacy", VOCAB)


def likely(doc):
    return {rel.label for rel in doc._.rels if rel.score > 0.5}


def test_a_schema_and_bare_text_give_an_ordinary_pipeline(start, hub_ner):
    project = start(fields=["text"], ner=hub_ner)
    printed = run_commands(project, "prepare", "fit", "evaluate")
    run = project / "training" / "data" / "small"
    nlp = spacy.load(run / "model-best")
    doc = nlp("Di founded Kol .")
    assert triples(doc) == [("Di", "FOUNDED", "Kol")] and not nlp("Di visited Kol .")._.rels
    assert [ent.label_ for ent in doc.ents] == ["PERSON", "ORG"]  # The recogniser says PER.
    assert printed.index("FOUNDED: 36 found, such as") < printed.index("LOSS")
    assert "agreement with the teacher" in printed
    for output in printed, (run / "report.html").read_text():
        assert "F1" not in output and "REL_MICRO_F" not in output
    names = [*json.loads((run / "metrics.json").read_text()), *nlp.meta["performance"]]
    assert all(name.startswith("agreement_") or name.endswith("_loss") for name in names)


def test_labelling_stops_at_its_budget_and_continues_after_a_kill(start, monkeypatch):
    asked, answer = [], entailment.Entailment.answer

    def watched(model, questions, limit=None):
        for answers in answer(model, questions):
            if limit and len(asked) > limit:
                raise InterruptedError
            asked.extend(answers)
            yield answers

    project = start(max_pairs=60)
    monkeypatch.setattr(entailment.Entailment, "answer", lambda *args: watched(*args, 20))
    with pytest.raises(InterruptedError):
        run_commands(project, "prepare")
    assert 20 < len(asked) < 120
    monkeypatch.setattr(entailment.Entailment, "answer", watched)
    printed = " ".join(run_commands(project, "prepare").split())
    assert len(asked) == len(set(asked)) == 120
    assert "judged 60 pairs" in printed and "max_pairs was reached 48" in printed

    schema = project / "assets" / "relations.yml"
    schema.write_text(schema.read_text().replace("founded {tail}.", "founded {tail} ."))
    run_commands(project, "prepare")
    assert len(asked) == 180  # Only the new wording.
    with sqlite3.connect(project / "corpus" / "data" / "answers.sqlite") as store:
        assert store.execute("SELECT count(*) FROM answers").fetchone() == (180,)


def test_int8_is_used_only_if_the_answers_hold(teacher, monkeypatch):
    monkeypatch.setattr(entailment, "has_bfloat16", lambda device: False)
    model = entailment.Entailment(teacher)
    texts = [record["text"] for record in sentences_of()]
    questions = [entailment.Question(x, f"{x.split()[0]} founded {x.split()[-2]}.") for x in texts]

    def answers():
        found = {key: x for some in model.answer(questions) for key, x in some.items()}
        return model.precision, [found[question] > 0.5 for question in questions]

    expected = ["founded" in text for text in texts]
    assert answers() == ("fp32", expected)
    monkeypatch.setattr(entailment, "WORTH_INT8", 0)
    assert answers() == ("int8", expected)
    monkeypatch.setattr(entailment, "TOLERANCE", 0)
    assert answers() == ("fp32", expected)


def test_gold_labels_win_and_choose_the_checkpoint(start, tmp_path):
    records = sentences_of({"works for": None, "founded": None, "visited": "VISITED"})
    gold = [x for x in records if x["text"].startswith(("Ada", "Bo"))]
    for record in gold:  # These annotators take founders for employees, and no one else.
        head, tail = record["ents"]
        record["rels"] += [{"head": head, "label": "WORKS_FOR", "tail": tail}] * (
            "founded" in record["text"]
        )
    project = start(data=write_jsonl(tmp_path / "gold.jsonl", gold))
    printed = run_commands(project, "prepare", "fit", "evaluate")
    labels = {doc.text: likely(doc) for doc in prepared(project)}
    annotated = {text: own for text, own in labels.items() if text.startswith(("Ada", "Bo"))}
    expected = {"works": set(), "founded": {"WORKS_FOR", "FOUNDED"}, "visited": {"VISITED"}}
    assert annotated and all(own == expected[text.split()[1]] for text, own in annotated.items())
    assert labels["Di works for Kol ."] == {"WORKS_FOR"}
    held = {doc.text for split in ("dev", "test") for doc in prepared(project, split)}
    assert held and held <= {x["text"] for x in gold} - set(labels)
    assert "Dev score" in printed and "greement" not in printed
    # The teacher knows no VISITED, so its texts must not teach that there is none.
    nlp = spacy.load(project / "training" / "data" / "small" / "model-best")
    assert triples(nlp("Di visited Kol .")) == [("Di", "VISITED", "Kol")]


def test_enough_annotations_alone_teach_the_entities(start, hub_ner, tmp_path, monkeypatch):
    monkeypatch.setattr(labelling, "ENOUGH_FOR_ENTITIES", 10)
    gold = sentences_of()[:36]
    project = start(data=write_jsonl(tmp_path / "gold.jsonl", gold), fields=["text"], ner=hub_ner)
    run_commands(project, "prepare")
    docs = {doc.text: doc for doc in prepared(project)}
    assert {text for text, doc in docs.items() if doc.ents} < {x["text"] for x in gold}
    assert likely(docs["Di founded Kol ."]) == {"FOUNDED"}


def test_a_label_that_is_found_nowhere_is_reported(start):
    project = start(WORKS_FOR + FOUNDED.replace("founded", "visited"))
    assert "Found in no unlabelled text: FOUNDED" in run_commands(project, "prepare", "fit")


def test_one_long_text_is_cut_into_passages(start, hub_ner):
    text = "\r\n\r\n".join(record["text"] for record in sentences_of())
    project = start(records=[{"text": text}], fields=["text"], ner=hub_ner)
    run_commands(project, "prepare")
    docs = [doc for split in ("train", "dev", "test") for doc in prepared(project, split)]
    assert sum(len(doc.text) for doc in docs) == len(text) and max(map(len, docs)) <= 120
    assert sum(rel.score > 0.5 for doc in docs for rel in doc._.rels) == 72


@given(
    st.lists(st.sampled_from(["Ada", "Acme", "met", ".", "😀", "\n\n"]), min_size=1),
    st.integers(1, 9),
)
def test_passages_keep_the_text_and_its_entities(words, length):
    doc = spacy.tokens.Doc(VOCAB, words)
    doc.ents = [doc.char_span(t.idx, t.idx + len(t), "X", t.text) for t in doc if t.is_title]
    parts = list(passages(doc, length))
    assert "".join(part.text for part in parts) == doc.text
    found = [(ent.text, ent.kb_id_) for part in parts for ent in part.ents]
    assert found == [(ent.text, ent.text) for ent in doc.ents]


def test_a_schema_as_people_save_it(start):
    project = start(
        "\ufeff# Ours\r\n\r\n" + WORKS_FOR.replace("PERSON", "Person").replace("head:", "Head:")
    )
    run_commands(project, "prepare")
    config = spacy.util.load_config(project / "training" / "data" / "small" / "config.cfg")
    schema = config["components"]["relation_rbert"]["schema"]
    assert schema == {"WORKS_FOR": {"head": ["PERSON"], "tail": ["ORG"]}}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (FOUNDED.replace("[ORG]", "[FIRM]"), r"line 4: no entity has the type 'FIRM'.*'ORG'"),
        (FOUNDED.replace("{tail}", "{firm}"), r"line 5: .* needs the placeholders"),
        (FOUNDED.replace(" {tail}", ""), r"line 5: .* needs the placeholders"),
        (FOUNDED.replace("{tail}", "{tail.__class__}"), r"line 5: .* needs the placeholders"),
        (FOUNDED.replace("{tail}", "{tail"), r"line 5: a brace"),
        (FOUNDED.replace("PERSON", "ORG"), r"line 2: no text has a pair of ORG and ORG"),
        (FOUNDED.replace("says", "say"), r"line 5: cannot read `say`"),
        (FOUNDED.replace('["', "").replace('"]', ""), r"line \d: not valid YAML.* in quotes"),
        ("FOUNDED: {head: PERSON}", r"line 2: FOUNDED needs `says`"),
        ("FOUNDED: founded", r"line 2: write each label"),
        (WORKS_FOR, r"line 2: WORKS_FOR is there twice"),
    ],
)
def test_a_bad_schema_is_refused_with_its_line(start, tmp_path, rule, message):
    with pytest.raises(RbertError, match=r"relations\.yml, " + message):
        start(WORKS_FOR + rule)
    assert not list((tmp_path / "project").glob("*"))


def test_options_that_do_not_fit_together_are_refused(start, tmp_path, encoder):
    with pytest.raises(RbertError, match="Add --texts"):
        init(tmp_path / "a", schema="relations.yml")
    with pytest.raises(RbertError, match="Add --schema or --facts"):
        init(tmp_path / "a", texts="texts.jsonl")
    with pytest.raises(RbertError, match="--teacher"):
        start(lang="es", teacher=None)
    with pytest.raises(RbertError, match="--ner"):
        start(lang="es", fields=["text"])
    with pytest.raises(RbertError, match="was not trained as an entailment model"):
        run_commands(start(teacher=encoder), "prepare")


def test_a_project_holds_no_benchmarks(start, tmp_path):
    cli("init", tmp_path / "starter")
    for folder, more in (start(), []), (tmp_path / "starter", ["pretrain"]):
        text = (folder / "project.yml").read_text()
        workflows = yaml.safe_load(text)["workflows"]
        assert list(workflows) == ["train", "cross-validate", "distill", "adapt", *more]
        assert not any(word in text.lower() for word in ("semeval", "conll", "paper"))
        assert sorted(path.stem for path in folder.glob("configs/*")) == ["base", "small"]
