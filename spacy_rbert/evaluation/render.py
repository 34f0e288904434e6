"""`render`: a picture of a Doc's entities and relations."""

from collections.abc import Iterable
from pathlib import Path

from spacy.tokens import Doc

from ..doc.entities import entity_spans
from ..doc.fact import as_relation, assigned_facts
from ..doc.relation import get_rels
from ..training.scoring import relation_key
from .drawing import Arrow, draw, hue
from .pages import make_page


class Rendering(str):
    """A whole HTML page, of which Jupyter shows the drawings."""

    drawings: list[str]

    def _repr_html_(self) -> str:
        return "".join(self.drawings)


def render(
    docs: Doc | Iterable[Doc], path: str | Path | None = None, *, spans_key: str | None = None
) -> Rendering:
    """Draw the entities and relations of one Doc or several, and write the page if given a path.

    A fact without evidence is a dashed arrow between its concepts' closest mentions.
    """
    drawings = []
    for doc in [docs] if isinstance(docs, Doc) else docs:
        arrows: dict[object, Arrow] = {}
        bare = [as_relation(fact) for fact in assigned_facts(doc) if not fact.evidence]
        for rel, dashed in [
            *((rel, False) for rel in get_rels(doc)),
            *((rel, True) for rel in bare),
        ]:
            text = rel.label if rel.score == 1 else f"{rel.label} {rel.score:.2f}"
            key = relation_key(rel, symmetric=[rel.label]), text  # Two directions share an arrow.
            colour = f"hsl({hue(rel.label)},70%,30%)"
            arrows[key] = Arrow(rel.head, rel.tail, text, colour, dashed, mutual=key in arrows)
        drawings.append(draw(doc[:], entity_spans(doc, spans_key), list(arrows.values())))
    rendering = Rendering(make_page("page.html", path, title="Relations", drawings=drawings))
    rendering.drawings = drawings
    return rendering
