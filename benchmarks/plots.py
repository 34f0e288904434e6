"""Draw the docs' plots from the recorded results. Needs matplotlib."""

from collections import defaultdict
from statistics import fmean

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from record import read_results
from tables import BASELINES, ROOT, few_labels_way, select

TIMED = {"r-bert": "no bfloat16, nine tenths", "base": "all 8,000"}
"""Which run of each config was timed on SemEval."""


def curves(axes: Axes) -> None:
    scores = defaultdict(lambda: defaultdict(list))
    for run in select("few_labels", split="test"):
        scores[few_labels_way(run)][run["size"]].append(run["rel_e2e_tokens_micro_f"])
    for way, by_size in scores.items():
        sizes = sorted(by_size)
        (line,) = axes.plot(sizes, [fmean(by_size[size]) for size in sizes], label=way)
        for size, own in by_size.items():
            axes.plot([size] * len(own), own, ".", color=line.get_color())
    axes.set(xlabel="Annotated sentences", ylabel="End-to-end micro-F1", title="CoNLL04")
    axes.set_xticks(sorted({run["size"] for run in read_results("few_labels")}))
    axes.legend(frameon=False)


def tradeoff(axes: Axes) -> None:
    """Each speed stands with the score of the pipeline that was timed. The baselines are other
    ways to run the paper's model."""
    for run in select("inference", corpus="semeval2010"):
        name = run["system"].removesuffix("/model-int8")
        config, precision = ("r-bert", "fp32") if name in BASELINES else (name, "int8")
        scored = select("accuracy", config=config, precision=precision, changed=TIMED[config])[0]
        point = run["rate"], scored["rel_macro_f"]
        axes.plot(*point, "o", color="gray" if name in BASELINES else "tab:blue")
        axes.annotate(name, point, (0, 7), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="Sentences a second", ylabel="Official macro-F1")
    axes.set_title("SemEval-2010 Task 8")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.margins(0.12, 0.18)


def main() -> None:
    for draw in curves, tradeoff:
        figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
        draw(axes)
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(ROOT / "docs" / f"{draw.__name__}.png", dpi=130)


if __name__ == "__main__":
    main()
