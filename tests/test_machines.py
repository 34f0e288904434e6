"""Windows, other processors and encoders, and parts that fail."""

import os
import shlex

import numpy as np
import pytest
import spacy
import srsly
import torch
from helpers import NO_DROPOUT, ROOT, build, cli, examples_of, python, save_encoder, train
from transformers import AutoTokenizer
from weasel.util import split_command

from spacy_rbert import RbertError, optimize
from spacy_rbert.cli import main

pytestmark = pytest.mark.slow


def test_the_first_step_runs_as_weasel_splits_it_on_windows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("init", ".")
    (tmp_path / "assets").rename(tmp_path / "my data")
    (line,) = srsly.read_yaml(tmp_path / "project.yml")["commands"][0]["script"]
    for name, value in {
        "data": "my data",
        "corpus": "starter",
        "config": "small",
        "gpu_id": "-1",
    }.items():
        line = line.replace(f"${{vars.{name}}}", value)
    monkeypatch.setitem(split_command.__globals__, "is_windows", True)
    arguments = split_command(line)
    assert arguments != shlex.split(line)
    monkeypatch.setattr("sys.argv", arguments[2:])
    with pytest.raises(SystemExit) as stop:
        main()
    assert not stop.value.code and (tmp_path / "training/starter/small/config.cfg").is_file()


def test_every_step_goes_through_our_command_which_takes_the_quotes_off():
    commands = srsly.read_yaml(ROOT / "project.yml")["commands"]
    assert all(line.startswith("python -m spacy_rbert ") for c in commands for line in c["script"])


def test_output_that_is_redirected_under_cp1252_does_not_crash(tmp_path):
    rows = (f"甲→乙\t<e1>a</e1> {n} <e2>b</e2>" for n in range(9))
    (tmp_path / "data.tsv").write_text("\n".join(rows), encoding="utf-8")
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = python(
        "-m", "spacy_rbert", "inspect", tmp_path / "data.tsv", env=env, errors="ignore"
    )
    assert "\\u7532" in printed


@pytest.mark.parametrize("family", ["albert", "electra"])
def test_bfloat16_pools_as_float32_does_at_the_end_of_a_long_window(family, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    model = {"transformer_config": NO_DROPOUT}
    nlp = train(build(save_encoder(tmp_path, family, length=256), model=model), 0)
    doc = examples_of(nlp)[0].reference
    doc = spacy.tokens.Doc.from_docs([nlp.make_doc("and " * 240), doc])
    extractor = nlp.get_pipe("relation_rbert")
    batch = [extractor.candidates(doc)]
    mixed, _ = extractor.model.begin_update(batch)
    np.testing.assert_allclose(mixed, extractor.model.predict(batch), atol=3e-3)


def test_a_slow_tokenizer_is_refused(encoder, monkeypatch):
    monkeypatch.delattr(
        type(AutoTokenizer.from_pretrained(encoder)).__mro__[1], "backend_tokenizer"
    )
    with pytest.raises(RbertError, match="only a slow tokenizer"):
        train(build(encoder), 0)


def test_a_failed_export_is_one_message_and_does_not_fail_the_workflow(
    model, corpus, tmp_path, monkeypatch
):
    def fail(*args, **kwargs):
        raise RuntimeError("No ONNX function found\nand a long trace")

    monkeypatch.setattr(torch.onnx, "export", fail)
    with pytest.raises(RbertError, match=r"cannot be exported to ONNX \(No ONNX function found\)"):
        optimize(model, tmp_path / "out", dev=corpus)
    assert "cannot be" in cli("optimize", model, tmp_path / "out", "--dev", corpus, "--optional")
    assert not (tmp_path / "out").exists()


def test_unpickling_leaves_the_process_its_threads(model, tmp_path):
    path = tmp_path / "nlp.pickle"
    path.write_bytes(srsly.pickle_dumps(spacy.load(model)))
    code = f"""
import pickle, torch
torch.set_num_threads(2)
assert pickle.loads(open({str(path)!r}, "rb").read())("Ada works for Acme .")._.rels
print(torch.get_num_threads())
"""
    assert python("-c", code) == "2\n"


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_extract_says_what_a_gpu_needs(model):
    with pytest.raises(RbertError, match="cuda12"):
        cli("extract", model, "--text", "Ada works for Acme .", "--gpu-id", 0)
