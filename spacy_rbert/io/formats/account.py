"""The account of a conversion: where each record and relation went."""

from collections import Counter
from dataclasses import dataclass, field

from .record import Record, Remark


@dataclass
class Tally:
    kept: int = 0
    merged: int = 0
    """Duplicates of one that was kept."""
    negative: int = 0
    """Relations whose label means "no relation"."""
    left_out: int = 0

    @property
    def read(self) -> int:
        return self.kept + self.merged + self.negative + self.left_out


@dataclass
class Account:
    formats: set[str] = field(default_factory=set)
    records: Tally = field(default_factory=Tally)
    entities: Tally = field(default_factory=Tally)
    relations: Tally = field(default_factory=Tally)
    negative_labels: Counter[str] = field(default_factory=Counter)
    overlapping: int = 0
    """How many Docs keep their entities in a span group."""
    unannotated: int = 0
    """How many texts were left out because nobody had annotated them."""
    entities_only: int = 0
    """How many Docs have entities and no relation annotation."""
    remarks: list[Remark] = field(default_factory=list)

    def add_remarks(self, remarks: list[Remark]) -> None:
        tallies = {"record": self.records, "entity": self.entities, "relation": self.relations}
        self.remarks += remarks
        for remark in remarks:
            if remark.action == "left out" and remark.kind in tallies:
                tallies[remark.kind].left_out += 1

    def leave_out(self, record: Record, reason: str, detail: str = "") -> None:
        self.add_remarks([Remark("left out", "record", reason, record.place, detail)])
        self.entities.left_out += len(record.mentions)
        self.relations.left_out += record.n_links

    def note_change(self, record: Record, reason: str) -> None:
        self.add_remarks([Remark("changed", "record", reason, record.place, "")])

    def merge(self, record: Record) -> None:
        """Count a record whose annotation another holds already."""
        self.records.merged += 1
        self.entities.merged += len(record.mentions)
        self.relations.merged += record.n_links
