"""A project's config for training on from a trained pipeline."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from thinc.api import Config

from ..doc.schema import Schema, write_schema
from ..errors import require
from ..io.formats.corpus import read_annotated
from ..models.nodes import network_shims, reads_tokens
from ..pipeline.escaping import as_setting, read_setting
from ..pipeline.loading import find_extractor, load_pipeline, own_corpus
from ..pipeline.recogniser import Recogniser
from .configs import DOCUMENTS, GIVEN_ENTITIES

FOLDER = "assets/start"
BASE_WIDTH = 768
_KEPT = "threshold", "no_relation_weight", "strict_types", "entity_map"
_TRAINING = "system", "corpora", "training", "pretraining", "initialize", "facts"


class Start:
    def __init__(self, pipeline: str | Path) -> None:
        self.nlp: Language = load_pipeline(pipeline)
        self.extractor = find_extractor(self.nlp)
        require(
            self.extractor.name == "relation_rbert" and not reads_tokens(self.extractor.model),
            f"{pipeline} needs a component named relation_rbert that listens to no other. To train "
            "this one on, write a config that has it under `source`.",
        )
        networks = [shim.trainable.network for shim in network_shims(self.extractor.model)]
        width = max(network.marks.shape[1] for network in networks)
        self.size = "base" if width >= BASE_WIDTH else "small"
        """The packaged config whose training settings suit it."""
        ner = dict(self.nlp.pipeline).get("ner")
        self.recogniser = ner if isinstance(ner, Recogniser) else None

    @property
    def finds_entities(self) -> bool:
        return self.nlp.pipe_names[0] != self.extractor.name

    def shares_names(self, labels: Collection[str], types: Collection[str]) -> bool:
        """Tell whether new data has any label or entity type of the pipeline's."""
        own_types = set(self.extractor.scheme.entity_types)
        return bool(set(self.extractor.labels) & set(labels) or own_types & set(types))

    def earlier_corpus(self) -> Sequence[Doc]:
        path = own_corpus(self.nlp, "train")
        return read_annotated(path, self.nlp.vocab) if path else ()

    def config(self, template: Config, keep_labels: bool, trains_entities: bool) -> Config:
        """Combine the pipeline's models with the training settings of a project's config."""
        config = self.nlp.config.copy()
        for name in GIVEN_ENTITIES, DOCUMENTS:
            config.pop(name, None)
        config.update({name: template[name] for name in _TRAINING})
        config["paths"] = {**template["paths"], **config["paths"], "train": None, "dev": None}
        config["training"]["batcher"]["encoder"] = None  # Training on needs no download.
        trained = ["relation_rbert", *["ner"] * bool(self.recogniser and trains_entities)]
        for name in self.nlp.component_names:
            if name in trained:
                start = {"start": f"{FOLDER}/{name}", "keep_labels": keep_labels}
                config["initialize"]["components"][name] = start
            else:
                config["components"][name] = {"source": FOLDER}
                config["training"]["frozen_components"].append(name)
        old, new = (own["components"]["relation_rbert"] for own in (config, template))
        settings = {**new, "model": old["model"]}
        if keep_labels:
            settings |= {name: old[name] for name in _KEPT} | self._both_schemas(new)
        if keep_labels or "max_sentences" not in old["suggester"]:
            settings["suggester"] = _wider(old["suggester"], new["suggester"])
        config["components"]["relation_rbert"] = settings
        return config

    def _both_schemas(self, new: dict[str, Any]) -> dict[str, Any]:
        """Allow each label the types that it has in the pipeline, and those of the new data."""
        before, after = (Schema.parse(read_setting(x["schema"])) for x in (self.extractor.cfg, new))
        free = set(self.extractor.labels) - set(before.joins)
        signatures = [x for x in before.signatures + after.signatures if x[0] not in free]
        symmetric = sorted(self.extractor.symmetric.union(read_setting(new["symmetric"])))
        return {"schema": as_setting(write_schema(signatures)), "symmetric": as_setting(symmetric)}


def _wider(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Give the pipeline's suggester, reaching at least as far as the new data needs."""
    if old["@misc"] != new["@misc"]:
        return old
    return old | {name: max(old[name], x) for name, x in new.items() if name.startswith("max_")}
