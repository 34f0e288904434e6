"""`suggest` against a real Label Studio server. Set LABEL_STUDIO to the path of its command."""

import json
import os
import secrets
import socket
import subprocess
import time

import httpx2
import pytest
import spacy
from helpers import triples, write_jsonl

from spacy_rbert import read_annotations, suggest

COMMAND = os.environ.get("LABEL_STUDIO")
pytestmark = pytest.mark.skipif(not COMMAND, reason="LABEL_STUDIO is not set")
OFFLINE = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
}


@pytest.fixture
def server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, token = free.getsockname()[1], secrets.token_hex(16)
    command = [COMMAND, "start", "--no-browser", "--enable-legacy-api-token"]
    command += ["--internal-host", "127.0.0.1", "--port", str(port), "--user-token", token]
    command += ["--username", "test@example.com", "--password", secrets.token_hex(8)]
    env = os.environ | OFFLINE | {"LABEL_STUDIO_BASE_DATA_DIR": str(tmp_path / "server")}
    options = {"headers": {"Authorization": f"Token {token}"}, "timeout": 60, "trust_env": False}
    client = httpx2.Client(base_url=f"http://127.0.0.1:{port}/api/", **options)
    with subprocess.Popen(command, env=env) as process, client:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(1)
            yield client
        finally:
            process.kill()


@pytest.mark.slow
def test_tasks_are_imported_submitted_exported_and_converted(server, model, tmp_path):
    texts = [
        "😀 👩‍🔬 Ada works for Acme .",
        "Bo founded and runs Acme .",
        "<b>Zenith</b> employs Bo .",
    ]
    texts += ["Acme , based in Oslo ,\r\nemploys Ada ."]
    source = write_jsonl(tmp_path / "texts.jsonl", [{"text": text} for text in texts], ["text"])
    result = suggest(model, source, tmp_path / "tasks.json", to="labelstudio")

    def post(path, data):
        return server.post(path, json=data).raise_for_status().json()

    project = post("projects", {"title": "Relations", "label_config": result.config.read_text()})[
        "id"
    ]
    post(f"projects/{project}/import", json.loads((tmp_path / "tasks.json").read_text()))
    tasks = server.get("tasks", params={"project": project, "fields": "all"}).json()["tasks"]
    unopened, *submitted = tasks
    for task in submitted:
        post(f"tasks/{task['id']}/annotations", {"result": task["predictions"][0]["result"]})
    options = {"exportType": "JSON", "download_all_tasks": "true"}
    (tmp_path / "export.json").write_bytes(
        server.get(f"projects/{project}/export", params=options).content
    )
    docs, nlp = read_annotations(tmp_path / "export.json")[0], spacy.load(model)
    expected = {text: triples(nlp(text)) for text in texts if text != unopened["data"]["text"]}
    assert {doc.text: triples(doc) for doc in docs} == expected and any(expected.values())
