"""Draw docs/curves.png from the recorded runs of few_labels.py. Needs matplotlib."""

from collections import defaultdict
from statistics import fmean

import matplotlib.pyplot as plt
import srsly
from record import RESULTS

WAYS = {
    (False, False, False): "Annotations alone",
    (True, False, False): "From the general starting point",
    (True, False, True): "The same, with texts from suggest",
    (False, True, False): "With an entailment teacher",
}


def main() -> None:
    scores = defaultdict(lambda: defaultdict(list))
    for run in srsly.read_jsonl(RESULTS / "few_labels.jsonl"):
        way = WAYS[run["start"], run["schema"], run["suggest"]]
        scores[way][run["size"]].append(run["rel_e2e_tokens_micro_f"])
    figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
    for way in filter(scores.__contains__, WAYS.values()):
        sizes = sorted(scores[way])
        (line,) = axes.plot(sizes, [fmean(scores[way][size]) for size in sizes], label=way)
        for size, own in scores[way].items():
            axes.plot([size] * len(own), own, ".", color=line.get_color())
    axes.set(xlabel="Annotated sentences", ylabel="End-to-end micro-F1", title="CoNLL04, test")
    axes.set_xticks(sorted({size for own in scores.values() for size in own}))
    axes.legend(frameon=False)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(RESULTS.parent.parent / "docs" / "curves.png", dpi=130)


if __name__ == "__main__":
    main()
