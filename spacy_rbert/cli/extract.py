"""The `extract` command."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..errors import require
from ..io.texts.sources import FORMATS
from ..jobs import job
from ..jobs.journal import side_files
from ..jobs.outputs import WRITERS
from ..jobs.records import records_in
from ..jobs.shards import Result
from .models import GpuId, Pipeline
from .printing import errors, say, visible

SET_ASIDE = 3
"""The exit status of a job that finished without some of its records."""

TextField = Annotated[str, Option(help="The field or column with the text.")]
InputFormat = Annotated[
    str | None, Option(help=f"One of {', '.join(FORMATS)}. Default: by suffix.")
]


def extract(
    model: Pipeline,
    inputs: Annotated[
        list[Path] | None, Argument(help="Files and folders, or - for standard input.")
    ] = None,
    text: Annotated[list[str] | None, Option(help="A text to read. Can be repeated.")] = None,
    output: Annotated[
        Path | None, Option(help=f"A file that ends in {', '.join(WRITERS)}. Default: print.")
    ] = None,
    text_field: TextField = "text",
    id_field: Annotated[str | None, Option(help="The one with the id. Default: id.")] = None,
    input_format: InputFormat = None,
    ner: Annotated[str | None, Option(help="A spaCy pipeline or Hub model for entities.")] = None,
    threshold: Annotated[float | None, Option(help="The lowest score to keep.")] = None,
    entity_map: Annotated[
        list[str] | None, Option(help="THEIRS=OURS, to rename an entity type. Can be repeated.")
    ] = None,
    entity_type: Annotated[
        list[str] | None, Option(help="Use only entities of this type. Can be repeated.")
    ] = None,
    facts: Annotated[
        bool, Option("--facts", help="Give facts: one for all of a document's mentions of a pair.")
    ] = False,
    gpu_id: GpuId = -1,
    workers: Annotated[int, Option(help="The number of local processes.")] = 1,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
    shard_size: Annotated[int, Option(help="The most documents in a unit of work.")] = 500,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a finished output, or a job that has changed.")
    ] = False,
) -> None:
    """Find the relations in a sentence or a corpus."""
    require(all("=" in pair for pair in entity_map or ()), "Write --entity-map as PER=PERSON.")
    if not (inputs or text or sys.stdin.isatty()):
        inputs = [Path("-")]
    summary = job.extract(
        model,
        inputs or [],
        output or (_print_records if inputs else _print_relations),
        texts=text or (),
        text_field=text_field,
        id_field=id_field,
        input_format=input_format,
        ner=ner,
        threshold=threshold,
        entity_map=dict(pair.split("=", 1) for pair in entity_map or ()),
        entity_types=entity_type or (),
        facts=facts,
        gpu_id=gpu_id,
        workers=workers,
        scheduler=scheduler,
        shard_size=shard_size,
        overwrite=overwrite,
        progress=bool(inputs),
    )
    if inputs or output:
        resumed = f" ({summary.resumed} from an earlier run)" if summary.resumed else ""
        errors.print(f"Documents: {summary.documents}{resumed}. Relations: {summary.relations}.")
    if summary.set_aside:
        where = f", listed in {side_files(output)[1]}" if output else ""
        errors.print(f"Records set aside: {summary.set_aside}{where}.")
        raise Exit(SET_ASIDE)


def _print_set_aside(result: Result) -> None:
    for error in map(json.loads, result.set_aside):
        errors.print(visible(f"Set aside {error['place']}: {error['reason']}"))


def _print_records(result: Result) -> None:
    sys.stdout.buffer.write(result.payload)
    sys.stdout.buffer.flush()
    _print_set_aside(result)


def _print_relations(result: Result) -> None:
    for record in records_in([result.payload]):
        say(record["text"])
        links, name = ("facts", "name") if "facts" in record else ("rels", "text")
        for rel in record[links]:
            head, tail = rel["head"][name], rel["tail"][name]
            say(f"  {head} -{rel['label']}-> {tail}  {rel['score']:.2f}")
        if not record["rels"]:
            found = ", ".join(f"{ent['text']} ({ent['label']})" for ent in record["ents"])
            say(f"  No relations. Entities: {found or 'none'}")
    _print_set_aside(result)
