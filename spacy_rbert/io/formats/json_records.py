"""What the JSON formats share: finding the records in a file, and checking their shape."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ...errors import RbertError
from ..input_file import InputFile
from .record import Record

_CONTENT = re.compile(r"[^\s\ufeff]")


def json_values(file: InputFile) -> Iterator[tuple[str, Any]]:
    """Yield the place and value of each record: in a list, one a line, or one after another."""
    text, decoder = file.read_text(unicode_only=True), json.JSONDecoder()
    position = counted = 0
    line = 1
    while found := _CONTENT.search(text, position):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            value, position = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            start = f", in the record that starts on line {line}" if error.lineno > line else ""
            raise RbertError(
                f"{file}, line {error.lineno}{start}: not valid JSON ({error.msg}). "
                "Correct it, or export the file again."
            ) from None
        if isinstance(value, list):
            yield from ((f"{file}, record {i}", item) for i, item in enumerate(value, 1))
        else:
            yield f"{file}, line {line}", value


class Part(BaseModel):
    """A piece of a JSON record. Ids may be numbers or strings, and other fields are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class JsonFormat(Part):
    """One record of a JSON format."""

    name: ClassVar[str]
    repeats: ClassVar[bool] = False

    @classmethod
    def fits(cls, value: dict[str, Any]) -> bool:
        """Tell whether a record has the fields that set this format apart."""
        raise NotImplementedError

    def records(self, place: str) -> Iterator[Record]:
        raise NotImplementedError

    @classmethod
    def parse(cls, place: str, value: Any) -> Self:
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"])) or "the record"
            raise RbertError(
                f"{place}: not a {cls.name} record ({field}: {first['msg']}). "
                "Correct the record, or name another --format."
            ) from None

    @classmethod
    def parse_all(cls, files: Iterable[InputFile]) -> Iterator[tuple[str, Self]]:
        for file in files:
            for place, value in json_values(file):
                yield place, cls.parse(place, value)

    @classmethod
    def read(cls, files: Iterable[InputFile]) -> Iterator[Record]:
        for place, parsed in cls.parse_all(files):
            yield from parsed.records(place)
