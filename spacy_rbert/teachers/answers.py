"""An entailment model's answers on disk, so that no question is asked twice."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from ..errors import RbertError
from ..models.entailment import Entailment, Question
from ..progress import Progress


def ask(model: Entailment, questions: Iterable[Question], file: Path) -> dict[Question, float]:
    """Give each question's probability. A run that was killed loses only the batch in hand."""
    keys = {q: hashlib.sha256(json.dumps([model.id, *q]).encode()).digest() for q in questions}
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(file)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, score REAL)")
            stored = dict(store.execute("SELECT key, score FROM answers"))
            answers = {question: stored[key] for question, key in keys.items() if key in stored}
            with Progress("Labelling", len(keys), len(answers)) as progress:
                for some in model.answer([q for q in keys if q not in answers]):
                    rows = [(keys[question], score) for question, score in some.items()]
                    with store:
                        store.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", rows)
                    answers |= some
                    progress.advance(len(some))
    except sqlite3.DatabaseError as error:
        raise RbertError(f"{file} cannot be used ({error}). Delete it to label anew.") from None
    return answers
