"""`extract`: a corpus job from its inputs to its output."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..errors import RbertError, require
from ..files import files_in
from ..io.texts.annotator import Setup
from ..io.texts.sources import STDIN, Inputs, Item, Source, given_paths
from .journal import Journal, side_files
from .outputs import WRITERS
from .shards import Result, Shard, Task, digest_pipelines, make_shards
from .workers import run_shards

Runner = Callable[[Iterable[Shard]], Iterator[tuple[Shard, Result]]]


@dataclass
class Summary:
    documents: int = 0
    relations: int = 0
    set_aside: int = 0
    resumed: int = 0
    """How many records an earlier run had finished."""

    def add(self, result: Result) -> None:
        self.documents += result.documents
        self.relations += result.relations
        self.set_aside += len(result.set_aside)


def extract(
    model: str | Path,
    inputs: Inputs,
    output: str | Path | Callable[[Result], None],
    *,
    texts: Sequence[str] = (),
    text_field: str = "text",
    id_field: str | None = None,
    input_format: str | None = None,
    ner: str | Path | None = None,
    threshold: float | None = None,
    entity_map: Mapping[str, str] | None = None,
    entity_types: Sequence[str] = (),
    facts: bool = False,
    gpu_id: int = -1,
    workers: int = 1,
    scheduler: str | None = None,
    shard_size: int = 500,
    overwrite: bool = False,
    progress: bool = False,
) -> Summary:
    """Find the relations in a corpus. docs/corpora.md describes the arguments.

    output: A file, which a job that was stopped goes on with when it is run again. The command
        line passes a function instead, to print each shard's result as it comes.
    """
    require(workers > 0 and shard_size > 0, "Set --workers and --shard-size to 1 or more.")
    require(workers == 1 or not scheduler, "Give --workers or --scheduler, not both.")
    require(threshold is None or 0 <= threshold <= 1, "Set --threshold to a probability, 0 to 1.")
    target = None if callable(output) else Path(output)
    paths = _input_files(inputs, target)
    require(paths or texts, "There is no input. Name files or folders, - for stdin, or --text.")
    source = Source(text_field, id_field, input_format)
    names = tuple(sorted((entity_map or {}).items()))
    recogniser = _locate(ner) if ner else None
    setup = Setup(_locate(model), recogniser, threshold, names, tuple(entity_types), gpu_id)
    suffix = target.suffix.lower() if target else ""
    facts = facts or suffix == ".graphml"
    task = Task(setup, digest_pipelines(setup), suffix == ".spacy", facts, None)

    def items() -> Iterator[Item]:
        yield from (Item(f"text {n}", n, text) for n, text in enumerate(texts, 1))
        for path in paths:
            yield from source.read(path)

    def run(shards: Iterable[Shard]) -> Iterator[tuple[Shard, Result]]:
        return run_shards(task, shards, workers, scheduler)

    def start() -> tuple[str | None, tqdm]:
        digest, total = (None, None) if STDIN in paths else _scan(make_shards(items(), shard_size))
        return digest, tqdm(total=total, unit=" docs", disable=not progress, mininterval=1)

    if callable(output):
        summary = Summary()
        with start()[1] as bar:
            for shard, result in run(make_shards(items(), shard_size)):
                output(result)
                summary.add(result)
                bar.update(len(shard.items))
        return summary

    journal = Journal(Path(output), overwrite)
    with journal.locked():
        journal.check_output()
        digest, bar = start()
        settings = [threshold, names, list(entity_types), asdict(source), shard_size, facts]
        job = {"spacy-rbert": version("spacy-rbert"), "model": task.pipelines, "setting": settings}
        with bar:
            counts = journal.begin(job | {"input": digest})
            counts = counts or _work(journal, make_shards(items(), shard_size), run, bar, facts)
        journal.publish()
    return Summary(**counts)


def _locate(pipeline: str | Path) -> str:
    """Make a folder's path absolute, for workers that start elsewhere."""
    return str(Path(pipeline).resolve() if Path(pipeline).exists() else pipeline)


def _input_files(inputs: Inputs, output: Path | None) -> list[Path]:
    own = set()
    if output is not None:
        require(output.suffix.lower() in WRITERS, f"{output}: end it in {', '.join(WRITERS)}.")
        require(not output.is_dir(), f"{output} is a folder. Name a file.")
        own = {path.resolve() for path in (output, *side_files(output))}
    paths = []
    for given in given_paths(inputs):
        require(given.resolve() not in own, f"{given} is the output. Name another output.")
        paths += [p for p in files_in(given) if own.isdisjoint([p.resolve(), p.resolve().parent])]
    return paths


def _scan(shards: Iterable[Shard]) -> tuple[str, int]:
    """Read the whole input once, for its digest and its number of records."""
    digest, total = hashlib.sha256(), 0
    for shard in shards:
        digest.update(shard.digest.encode())
        total += len(shard.items)
    return digest.hexdigest(), total


def _work(
    journal: Journal, shards: Iterable[Shard], run: Runner, bar: tqdm, facts: bool
) -> dict[str, Any]:
    """Run the shards that the journal lacks, and write the drafts. Returns the summary's counts."""
    summary, count = Summary(), 0

    def unfinished() -> Iterator[Shard]:
        nonlocal count
        for shard in shards:
            count += 1
            if result := journal.saved(shard):
                summary.add(result)
                summary.resumed += len(shard.items)
                bar.total = bar.total and bar.total - len(shard.items)
            else:
                yield shard

    for shard, result in run(unfinished()):
        journal.save(shard, result)
        summary.add(result)
        bar.update(len(shard.items))

    def errors() -> Iterator[str]:
        return (line for result in journal.results(count) for line in result.set_aside)

    if summary.set_aside and not summary.documents:
        first = json.loads(next(errors()))
        journal.clear()
        raise RbertError(f"No record could be used. {first['place']}: {first['reason']}.")

    def write(output: Path, error_list: Path) -> None:
        payloads = (result.payload for result in journal.results(count))
        WRITERS[journal.output.suffix.lower()](payloads, output, facts)
        with error_list.open("w", encoding="utf-8") as file:
            file.writelines(error + "\n" for error in errors())

    journal.complete(write, asdict(summary))
    return asdict(summary)
