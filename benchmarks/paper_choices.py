"""Train `paper` with one choice changed at a time, and score each last step on the dev set."""

import argparse
from functools import partial
from pathlib import Path

import torch
from projects import main_scores
from record import record
from spacy.util import load_config, registry
from tables import PAPER_CHOICES
from thinc.api import Config
from torch import Tensor
from transformers import AutoModel

from spacy_rbert import evaluate
from spacy_rbert.models.heads import RBertReducer, Reducer
from spacy_rbert.workflows.fit import fit


class UnmarkedMean(RBertReducer):
    """Leaves the markers out of each entity's mean."""

    def forward(self, states: Tensor, start: Tensor, first: Tensor, second: Tensor) -> Tensor:
        inward = torch.tensor([1, -1])
        return super().forward(states, start, first + inward, second + inward)


class Pooler(RBertReducer):
    """Passes the start state through the encoder's pretrained pooler first."""

    def __init__(self, width: int, *, encoder: str) -> None:
        super().__init__(width, entity_vectors=True)
        self.pooler = AutoModel.from_pretrained(encoder).pooler

    def forward(self, states: Tensor, start: Tensor, first: Tensor, second: Tensor) -> Tensor:
        padding, text = states[:, :1], states[:, 1:]
        states = torch.cat([padding, self.pooler(text)[:, None], text[:, 1:]], dim=1)
        return super().forward(states, start, first, second)


@registry.layers("benchmarks.Reducer.v1")
def build_reducer(choice: str, encoder: str) -> Reducer:
    builders = {
        "unmarked-mean": partial(UnmarkedMean, entity_vectors=True),
        "pooler": partial(Pooler, encoder=encoder),
    }
    return Reducer(builders[choice], ("start", "first", "second"))


def change(config: Config, choice: str) -> None:
    component = config["components"]["relation_rbert"]
    model = component["model"]
    if choice == "end-token":
        model["end_token"] = True
    elif choice == "fp32":
        model["mixed_precision"] = False
    elif choice == "twice-the-epochs":
        config["training"]["max_steps"] *= 2
        config["training"]["optimizer"]["learn_rate"]["steps"] *= 2
    elif choice != "none":
        del model["@architectures"], model["entity_vectors"]
        reducer = {"@layers": "benchmarks.Reducer.v1", "choice": choice, "encoder": model["name"]}
        component["model"] = {
            "@architectures": "spacy_rbert.RelationModel.v1",
            "encoder": {"@layers": "spacy_rbert.PerPairEncoder.v1", **model},
            "reducer": reducer,
            "scorer": {"@layers": "spacy_rbert.LinearScorer.v1"},
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path, help="What the project's `prepare` made of `paper`.")
    parser.add_argument("output", type=Path, help="A folder for the pipelines.")
    parser.add_argument("--choices", nargs="+", choices=PAPER_CHOICES, default=list(PAPER_CHOICES))
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased")
    parser.add_argument("--rate", type=float, default=2e-5)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    overrides = {
        "paths.encoder": args.encoder,
        "system.seed": args.seed,
        "components.relation_rbert.model.max_encoder_rate": args.rate,
        "components.relation_rbert.model.max_head_rate": args.rate,
    }
    for choice in args.choices:
        config = load_config(args.config, overrides)
        change(config, choice)
        output = args.output / f"{choice}-{args.seed}"
        fit(config, output)
        scores = evaluate(output / "model-last", Path(config["paths"]["dev"])).scores
        run = {"choice": choice, "encoder": args.encoder, "rate": args.rate, "seed": args.seed}
        record("paper_choices", run, main_scores(scores))


if __name__ == "__main__":
    main()
