"""Time what else users wait for, with an int8 pipeline that has an entity recogniser."""

import resource
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import spacy
from spacy.tokens import Doc, Span

from spacy_rbert.io.formats.corpus import read_annotated

PAGE_WORDS = 500


def timed(job: Callable[[], object], rounds: int = 3) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return median(times)


def main(pipeline: Path, corpus: Path) -> None:
    for name, code in [
        ("Start, and spacy.blank", "import spacy; spacy.blank('en')"),
        ("Start, spacy.load and one text", f"import spacy; spacy.load({str(pipeline)!r})('A b.')"),
    ]:
        seconds = timed(lambda code=code: subprocess.run([sys.executable, "-c", code], check=True))
        print(f"{name} | {seconds:.1f} s")
    nlp = spacy.load(pipeline)
    extractor = nlp.get_pipe("relation_rbert")
    gold = read_annotated(corpus, nlp.vocab)
    texts = [doc.text for doc in gold]
    docs = list(nlp.pipe(texts))
    print(f"spacy.load | {timed(lambda: spacy.load(pipeline)):.2f} s")
    print(f"Raw text, nlp.pipe | {len(texts) / timed(lambda: list(nlp.pipe(texts))):.0f} texts/s")
    print(f"One nlp(text) | {1000 * median(timed(lambda t=t: nlp(t), 1) for t in texts):.1f} ms")
    relations = sum(len(doc._.rels) for doc in docs)
    reading = timed(lambda: [doc._.rels for doc in docs])
    print(f"Reading doc._.rels | {1e6 * reading / relations:.0f} µs a relation")

    ten_pages = " ".join(" ".join(texts).split()[: 10 * PAGE_WORDS]) + ". "
    turns = [
        (
            timed(lambda: [nlp(ten_pages)._.rels for _ in range(10)], 1) / 10,
            timed(lambda: nlp(ten_pages * 10)._.rels, 1),
        )
        for _ in range(3)
    ]
    short, long = map(median, zip(*turns, strict=True))
    print(f"10 and 100 pages | {short:.2f} s, {long:.2f} s | {long / short:.1f}×")

    crowded = Doc(nlp.vocab, words=[word for n in range(100) for word in (f"Firm{n}", ",")])
    kind = extractor.scheme.entity_types[0]
    crowded.ents = [Span(crowded, i, i + 1, kind) for i in range(0, 200, 2)]
    pairs = len(extractor.candidates(crowded).pairs)
    print(f"100 entities, {pairs} pairs | {1000 * timed(lambda: extractor(crowded)):.0f} ms")

    for count in 1000, 10_000:
        seconds = timed(lambda n=count: deque(nlp.pipe(islice(cycle(texts), n)), maxlen=0), 1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{count} texts | {seconds:.1f} s | peak {peak:.0f} MB")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
