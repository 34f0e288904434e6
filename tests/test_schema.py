"""The `schema` setting, and its short forms `strict_types` and `symmetric`."""

import json
import shutil

import pytest
import spacy
from helpers import build, examples_of, train, triples
from spacy.tokens import Span

from spacy_rbert import RbertError, Relation, init

COUNTS = {
    ("WORKS_FOR", "PER", "ORG"): 100,
    ("RIVAL", "ORG", "GPE"): 100,
    ("RARE", "PER", "ORG"): 99,
    ("LOOSE", "PER", "ORG"): 100,
    ("LOOSE", "GPE", "ORG"): 1,
}


def pair(nlp, first, second):
    doc = nlp.make_doc("Ada and Acme")
    doc.ents = [Span(doc, 0, 1, first), Span(doc, 2, 3, second)]
    return doc


@pytest.fixture(scope="module")
def folder(encoder, tmp_path_factory):
    nlp = build(encoder, strict_types=True, symmetric=["RIVAL"], entity_map={"PER": "PERSON"})
    docs = []
    for (label, *types), count in COUNTS.items():
        doc = pair(nlp, *types)
        doc._.rels = [Relation(*doc.ents, label)]
        docs += [doc] * count
    nlp.initialize(lambda: examples_of(nlp, docs))
    nlp.to_disk(path := tmp_path_factory.mktemp("strict"))
    return path


def possible(nlp, first, second):
    """List the label and head of each relation that has any probability."""
    (found,) = nlp.get_pipe("relation_rbert").explain(pair(nlp, first, second))
    assert found.no_relation + sum(rel.score for rel in found.relations) == pytest.approx(1)
    return {(rel.label, rel.head.text) for rel in found.relations if rel.score}


ALWAYS = {(label, head) for label in ("RARE", "LOOSE") for head in ("Ada", "Acme")}
ALL = ALWAYS | {("WORKS_FOR", "Ada"), ("WORKS_FOR", "Acme"), ("RIVAL", "Ada")}


@pytest.mark.filterwarnings("ignore:.*not trained on the entity type")
@pytest.mark.parametrize(
    ("first", "second", "more"),
    [
        ("PER", "ORG", {("WORKS_FOR", "Ada")}),
        ("ORG", "PERSON", {("WORKS_FOR", "Acme")}),
        ("ORG", "GPE", {("RIVAL", "Ada")}),
        ("GPE", "ORG", {("RIVAL", "Ada")}),
        ("PER", "PER", set()),
        ("NEW", "PER", ALL),
    ],
)
def test_a_settled_label_joins_only_the_types_that_it_joined(folder, first, second, more):
    assert possible(spacy.load(folder), first, second) == ALWAYS | more


def test_it_can_be_turned_off_at_load(folder):
    nlp = spacy.load(folder, config={"components": {"relation_rbert": {"strict_types": False}}})
    assert possible(nlp, "PER", "PER") == ALL


def test_a_pipeline_that_was_saved_without_signatures_opens(model, tmp_path):
    shutil.copytree(model, tmp_path, dirs_exist_ok=True)
    labels, config = tmp_path / "relation_rbert" / "labels.json", tmp_path / "config.cfg"
    saved = json.loads(labels.read_text())
    del saved["signatures"]
    labels.write_text(json.dumps(saved))
    config.write_text(config.read_text().replace("strict_types = false\n", ""))
    assert "strict_types" not in config.read_text()
    assert triples(spacy.load(tmp_path)("Ada works for Acme .")) == [("Ada", "WORKS_FOR", "Acme")]


def with_schema(folder, schema, **more):
    rules = [{"label": label, **rule} for label, rule in schema.items()]
    settings = {"schema": rules, "strict_types": False, **more}
    return spacy.load(folder, config={"components": {"relation_rbert": settings}})


@pytest.mark.filterwarnings("ignore:.*not trained on the entity type")
def test_a_schema_binds_its_labels_whatever_training_saw(folder):
    schema = {
        "WORKS_FOR": {"head": "PERSON", "tail": ["ORG", "TEAM"]},
        "RIVAL": {"head": "ORG", "tail": "GPE", "symmetric": True},
        "RARE": {"tail": "GPE"},
    }
    nlp, loose = with_schema(folder, schema), {("LOOSE", "Ada"), ("LOOSE", "Acme")}
    assert possible(nlp, "TEAM", "PER") == loose | {("WORKS_FOR", "Acme")}
    assert possible(nlp, "GPE", "ORG") == loose | {("RIVAL", "Ada"), ("RARE", "Acme")}
    assert possible(nlp, "NEW", "ORG") == loose


def test_a_schemas_rule_takes_the_place_of_strict_types_for_its_label(folder):
    nlp = with_schema(folder, {"WORKS_FOR": {"head": "GPE", "tail": "GPE"}}, strict_types=True)
    assert possible(nlp, "PER", "ORG") == ALWAYS
    assert possible(nlp, "GPE", "GPE") == ALWAYS | {("WORKS_FOR", "Ada"), ("WORKS_FOR", "Acme")}


def test_symmetric_is_a_short_form(encoder):
    forms = {"symmetric": ["RIVAL"]}, {"schema": {"RIVAL": {"symmetric": True}}}
    short, long = (train(build(encoder, **form), 0).get_pipe("relation_rbert") for form in forms)
    assert short.label_data == long.label_data and long.symmetric == {"RIVAL"}


def test_training_reports_gold_that_the_schema_forbids(encoder, capsys):
    train(build(encoder, schema={"BASED_IN": {"head": "ORG", "tail": "PERSON"}}), 0)
    assert "schema" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"WORKS_FOR": "PERSON"}, "Write the schema's WORKS_FOR as"),
        ({"WORKS_FOR": {"heads": "PERSON"}}, "fault in.*heads"),
        ({"WORKS_FOR": {"head": []}}, "no type"),
        ({"WORKS": {"head": "PERSON"}}, "WORKS"),
    ],
)
def test_a_bad_schema_is_refused(encoder, schema, message):
    with pytest.raises(RbertError, match=message):
        train(build(encoder, schema=schema), 0)


@pytest.mark.parametrize("label", ["WORKS_FOR", "per:title", "US$ ${x}", "a.b"])
def test_init_writes_the_schema_that_it_sees(tmp_path, label):
    def record(n):
        ada, acme = {"start": 0, "end": 3, "label": "PER"}, {"start": 4, "end": 8, "label": "ORG"}
        rel = {"head": ada, "label": label, "tail": acme}
        return {"text": f"Ada Acme {n}", "ents": [ada, acme], "rels": [rel]}

    (tmp_path / "data.json").write_text(json.dumps([record(n) for n in range(30)]))
    init(tmp_path / "project", tmp_path / "data.json")
    config = spacy.util.load_config(tmp_path / "project" / "configs" / "small.cfg")
    nlp = spacy.util.load_model_from_config(config, auto_fill=True)
    saved = spacy.util.load_config_from_str(nlp.config.to_str(interpolate=False))
    extractor = spacy.util.load_model_from_config(saved).get_pipe("relation_rbert")
    assert extractor.schema.joins == {label: {("PER", "ORG")}}
