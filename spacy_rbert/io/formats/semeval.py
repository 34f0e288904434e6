"""SemEval-2010 Task 8: a numbered, quoted, tagged sentence, a label line and a comment line."""

import re
from collections.abc import Iterator

from ...errors import require
from ..input_file import InputFile
from .record import Record
from .tags import tagged_record

SENTENCE = re.compile(r'\d+\s+"(.*)"')


def read_semeval(file: InputFile) -> Iterator[Record]:
    lines = (item for item in file.read_lines() if not item[1].lower().startswith("comment:"))
    for number, line in lines:
        place = f"{file}, line {number}"
        sentence = SENTENCE.fullmatch(line)
        require(sentence, f"{place}: expected a number and a sentence in quotes. Correct the line.")
        _, label = next(lines, (0, ""))
        require(
            label and not SENTENCE.fullmatch(label),
            f"{place}: no label follows the sentence. Use a file with labels, such as "
            "TEST_FILE_FULL.TXT.",
        )
        assert sentence
        yield tagged_record(place, sentence[1], label)
