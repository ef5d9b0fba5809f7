"""What every stored format shares: a number, defaults for what it lacks, and a way up from older numbers."""

import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

Json = dict[str, Any]


class Newer(ValueError):
    """It was stored by a later slurmcd."""


class Model(BaseModel):
    """A field that it doesn't know is passed over, so adding one with a default needs no new format."""

    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, defer_build=True, hide_input_in_errors=True
    )


class Stored(Model):
    FORMAT: ClassVar[int] = 1
    # By format: what makes the next one of it.
    MIGRATIONS: ClassVar[Mapping[int, Callable[[Json], Json]]] = {}

    @classmethod
    def load(cls, text: str | bytes) -> Self:
        """Raises ValueError for anything that is not a whole one."""
        try:
            data = json.loads(text)
            if data["format"] > cls.FORMAT:
                raise Newer(f"it has format {data['format']}")
            for number in range(data["format"], cls.FORMAT):
                data = cls.MIGRATIONS[number](data)
        except (KeyError, TypeError, RecursionError):
            raise ValueError("it is of no known format") from None
        return cls.model_validate(data)

    def dump(self) -> str:
        return json.dumps({"format": self.FORMAT, **self.model_dump(by_alias=True)})
