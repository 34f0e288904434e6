"""Sentence boundaries for Docs that may have none."""

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import SENT_START
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc

_SENTENCIZER = Sentencizer()


def sentence_starts(doc: Doc) -> NDArray[np.bool_]:
    """Flag each sentence's first token. Punctuation decides where the Doc itself does not say."""
    known = doc.to_array(SENT_START).view(np.int64)
    starts = known == 1
    starts[:1] = True
    if not known[1:].all():
        starts |= (known == 0) & _SENTENCIZER.predict([doc])[0]
    return starts
