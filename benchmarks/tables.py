"""Write the recorded results into the docs, between `<!-- table NAME -->` and `<!-- end -->`.

NAME is a function in `TABLES`, or else a file in results/ whose keys are the columns.
With --check, nothing is written, and a page that is out of date is an error.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

from record import Result, read_results

ROOT = Path(__file__).parent.parent
PAGES = ROOT / "README.md", ROOT / "docs" / "benchmarks.md"
TABLE = re.compile(r"<!-- table (\w+) -->\n.*?<!-- end -->", re.DOTALL)

CORPORA = {
    "conll04": "CoNLL04",
    "scierc": "SciERC",
    "starter": "The starter",
    "bc5cdr": "BC5CDR",
    "biored": "BioRED",
    "redocred": "Re-DocRED",
}
BASELINES = {
    "A": "A: R-BERT as published, padded",
    "B": "B: R-BERT with no padding",
    "C": "C: spaCy's tutorial design",
    "D": "D: B in bfloat16",
    "Flair": "Flair",
}
PUBLISHED = {"r-bert": 89.25, "no-ent": 87.99, "no-sep": 87.98, "no-sep-no-ent": 81.09}
"""The scores of Wu and He (2019)."""
PAPER_CHOICES = {
    "none": "None",
    "end-token": "A final `[SEP]`",
    "unmarked-mean": "An entity's mean without its markers",
    "pooler": "The encoder's pooler on `[CLS]`",
    "twice-the-epochs": "10 epochs",
    "fp32": "No bfloat16",
}
RELATION_SCORES = {
    "End to end": "rel_e2e_tokens_micro_f",
    "From raw text": "rel_e2e_micro_f",
    "Gold entities": "rel_micro_f",
}
FACT_SCORES = {
    "Precision": "fact_micro_p",
    "Recall": "fact_micro_r",
    "F1": "fact_micro_f",
    "Within a sentence": "within_f",
    "Across sentences": "across_f",
}


def select(benchmark: str, **wanted: Any) -> list[Result]:
    return [run for run in read_results(benchmark) if wanted.items() <= run.items()]


def grouped(runs: Iterable[Result], key: Callable[[Result], Hashable]) -> dict[Any, list[Result]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups


def mean(runs: list[Result], score: str, digits: int = 1) -> str:
    values = [run[score] for run in runs if score in run]
    return f"{fmean(values):.{digits}f}" if values else ""


def each(runs: list[Result], score: str, digits: int = 1) -> str:
    in_order = sorted(runs, key=lambda run: run["seed"])
    return ", ".join(mean([run], score, digits) for run in in_order)


def row(runs: list[Result], cells: Result, scores: dict[str, str]) -> Result:
    """Make a row of some cells, the means of some scores, and where the runs came from."""
    means = {title: mean(runs, score) for title, score in scores.items()}
    origin = {x: ", ".join(dict.fromkeys(run[x] for run in runs)) for x in ("commit", "processor")}
    return cells | means | origin


def by_model(*corpora: str) -> dict[str, list[Result]]:
    """Group the accuracy results of some corpora, so that only the seeds differ in a group."""

    def name(run: Result) -> str:
        parts = CORPORA[run["corpus"]], f"`{run['config']}`", run["changed"], run["precision"]
        return ", ".join(filter(None, parts))

    runs = (run for corpus in corpora for run in select("accuracy", corpus=corpus))
    return grouped(runs, name)


def relations() -> Iterable[Result]:
    for name, runs in by_model("conll04", "scierc").items():
        cells = {"Model": name, "Entities": mean(runs, "ents_tokens_f")}
        seeds = {"Each seed, end to end": each(runs, "rel_e2e_tokens_micro_f")}
        yield row(runs, cells, RELATION_SCORES) | seeds


def starter() -> Iterable[Result]:
    scores = {"Entities": "ents_f", "Precision": "rel_e2e_micro_p", "Recall": "rel_e2e_micro_r"}
    for name, runs in by_model("starter").items():
        yield row(runs, {"Model": name}, scores | {"F1": "rel_e2e_micro_f"})


def facts() -> Iterable[Result]:
    for name, runs in by_model("bc5cdr", "biored", "redocred").items():
        yield row(runs, {"Model": name}, FACT_SCORES) | {"Each seed": each(runs, "fact_micro_f")}


def semeval() -> Iterable[Result]:
    runs = [run for run in read_results("accuracy") if run["corpus"].startswith("semeval")]
    for (config, changed), own in grouped(runs, lambda x: (x["config"], x["changed"])).items():
        cells = {"Model": ", ".join(filter(None, [f"`{config}`", changed]))}
        for precision in "fp32", "int8":
            seeds = [run for run in own if run["precision"] == precision]
            cells[f"Each seed, {precision}"] = each(seeds, "rel_macro_f", digits=2)
        yield row(own, cells | {"Wu and He": PUBLISHED.get(config, "")}, {})


def paper_choices() -> Iterable[Result]:
    groups = grouped(read_results("paper_choices"), lambda run: (run["encoder"], run["choice"]))
    for (encoder, choice), runs in groups.items():
        cells = {"Change": PAPER_CHOICES[choice], "Encoder": f"`{encoder.split('/')[-1]}`"}
        yield row(runs, cells | {"Dev, each seed": each(runs, "rel_macro_f", digits=2)}, {})


def no_labels() -> Iterable[Result]:
    for run in read_results("no_labels"):
        table = run["table"] and f"{run['table']:.0%} of the facts"
        cells = {
            "Corpus": CORPORA[run["corpus"]],
            "Taught by": table or f"`{run['schema']}`",
            "Training entities": "Recognised" if run["raw"] else "Gold",
        }
        scores = {"Gold entities": "fact_micro_f"} if table else RELATION_SCORES
        yield row([run], cells, {"Gold entities": ""} | scores | {"Overlap": "overlapping_f"})


def few_labels_way(run: Result) -> str:
    if run["schema"]:
        return "With an entailment teacher"
    if run["suggest"]:
        return "From a general model, with suggest"
    return "From a general model" if run["start"] else "Annotations alone"


def few_labels() -> Iterable[Result]:
    groups = grouped(select("few_labels", split="test"), lambda x: (few_labels_way(x), x["size"]))
    for (way, size), runs in groups.items():
        samples = {"Each sample, end to end": each(runs, "rel_e2e_tokens_micro_f")}
        yield row(runs, {"Training": way, "Sentences": size}, RELATION_SCORES) | samples


def new_label() -> Iterable[Result]:
    scores = {"Old labels, before": "before", "After": "after", "The new label": "new_label"}
    for run in select("new_label", split="test"):
        yield row([run], {"Its corpus": "Gone" if run["moved"] else "At hand"}, scores)


def system_name(run: Result) -> str:
    config, _, folder = run["system"].partition("/")
    precision = "int8" if folder.endswith("int8") else "fp32"
    return BASELINES.get(config) or f"Ours: `{config}`, {precision}"


def inference(corpus: str) -> Iterable[Result]:
    for runs in grouped(select("inference", corpus=corpus), lambda run: run["processor"]).values():
        others = [run for run in runs if run["system"] in BASELINES]
        for run in runs:
            cells = {"System": system_name(run), "Sentences/s": f"{run['rate']:,.1f}"}
            cells["Peak MB"] = run["peak_mb"]
            if run not in others:
                cells |= {f"× {x['system']}": f"{run['rate'] / x['rate']:.1f}" for x in others}
            yield row([run], cells, {})


def headline_accuracy() -> Iterable[Result]:
    scores = {"With gold entities": "rel_micro_f", "End to end": "rel_e2e_tokens_micro_f"}
    runs = select("accuracy", corpus="conll04", changed="", precision="int8")
    for config, own in grouped(runs, lambda run: run["config"]).items():
        yield {"Config": f"`{config}`"} | {title: mean(own, x) for title, x in scores.items()}


def headline_speed() -> Iterable[Result]:
    for cells in inference("conll04"):
        yield {key: cells[key] for key in ("System", "Sentences/s", "processor")}


TABLES: dict[str, Callable[[], Iterable[Result]]] = {
    "relations": relations,
    "starter": starter,
    "facts": facts,
    "semeval": semeval,
    "paper_choices": paper_choices,
    "no_labels": no_labels,
    "few_labels": few_labels,
    "new_label": new_label,
    "conll04_speed": lambda: inference("conll04"),
    "semeval_speed": lambda: inference("semeval2010"),
    "headline_accuracy": headline_accuracy,
    "headline_speed": headline_speed,
}


def markdown(rows: list[Result]) -> str:
    """Lay rows out. A commit or a processor that they all share goes below the table."""
    origins = [key for key in ("commit", "processor") if key in rows[0]]
    shared = {key: rows[0][key] for key in origins if all(x[key] == rows[0][key] for x in rows)}
    keys = [key for key in dict.fromkeys(key for x in rows for key in x) if key not in origins]
    keys += [key for key in origins if key not in shared]
    lines = [[key.capitalize() if key in origins else key for key in keys], ["---"] * len(keys)]
    lines += [[str(x.get(key, "")) for key in keys] for x in rows]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    caption = " ".join(f"{key.capitalize()}: {value}." for key, value in shared.items())
    return f"{table}\n{caption}\n" if caption else table


def fill(match: re.Match[str]) -> str:
    name = match[1]
    rows = list(TABLES[name]()) if name in TABLES else read_results(name)
    return f"<!-- table {name} -->\n{markdown(rows)}<!-- end -->"


def main(check: bool) -> None:
    for page in PAGES:
        text = page.read_text("utf-8")
        filled = TABLE.sub(fill, text)
        if check and filled != text:
            sys.exit(f"{page} does not show the recorded results. Run benchmarks/tables.py.")
        if not check:
            page.write_text(filled, "utf-8")


if __name__ == "__main__":
    main("--check" in sys.argv)
