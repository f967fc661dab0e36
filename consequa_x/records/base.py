"""What makes a record checked, read-only and still quick to load.

msgspec checks types when it decodes, but not in `__init__`; so calling a record class goes through
`msgspec.convert`. Freezing payloads would double the cost of loading a trace, and most are never read;
so each is frozen when it is first read. Code in this package that only looks at a payload may skip even
that, through the same name with an underscore (`event._data`).
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, ParamSpec, TypeVar, cast

import msgspec

from consequa_x.errors import ConsequaTypeError, ValidationError
from consequa_x.records.payload import FrozenDict, checked_copy, freeze

P = ParamSpec("P")
R = TypeVar("R")

LAST_MS = 2**63 - 1

Name = Annotated[str, msgspec.Meta(min_length=1)]
Millis = Annotated[int, msgspec.Meta(ge=0, le=LAST_MS)]

_EMPTY = FrozenDict()
_TYPE_FAULTS = (", got `", "missing required field", "unknown field")


class _CheckedOnCall(msgspec.StructMeta):
    if not TYPE_CHECKING:  # Type checkers go on reading each record's own fields.

        def __call__(cls, *positional, **fields):
            if positional:
                raise ConsequaTypeError(f"{cls.__name__} takes its fields by keyword only.")
            fields = {name: value for name, value in fields.items() if value is not msgspec.UNSET}
            for name in cls._payload_fields:
                if name in fields:
                    fields[name] = checked_copy(fields[name], name)
            try:
                return msgspec.convert(fields, cls)
            except msgspec.ValidationError as error:
                wrong_type = any(fault in str(error) for fault in _TYPE_FAULTS)
                kind = ConsequaTypeError if wrong_type else ValidationError
                raise kind(f"{cls.__name__}: {error}") from None


@cache
def _as_dataclass_fields(record: type[msgspec.Struct]) -> dict[str, Any]:
    import dataclasses

    twin = dataclasses.make_dataclass(record.__name__, record.__struct_fields__)
    return {field.name: field for field in dataclasses.fields(twin)}


class _DataclassFields:
    """Lets `dataclasses.replace` make a changed, checked copy of a record."""

    def __get__(self, instance: object, owner: type[msgspec.Struct]) -> dict[str, Any]:
        return _as_dataclass_fields(owner)


class Record(msgspec.Struct, metaclass=_CheckedOnCall, frozen=True, forbid_unknown_fields=True):
    """Frozen, keyword-only and checked when built. The fields are the wire format."""

    _payload_fields: ClassVar[tuple[str, ...]] = ()

    if not TYPE_CHECKING:
        __dataclass_fields__ = _DataclassFields()

    def to_dict(self) -> dict[str, Any]:
        """The wire form, as editable dicts and lists."""
        wire: dict[str, Any] = msgspec.json.decode(encode(self))
        return wire


def encode_each(records: Sequence[object]) -> list[bytes]:
    try:
        return list(map(msgspec.json.encode, records))
    except ValueError:
        return list(map(encode, records))  # Says what is wrong.


def encode(record: object) -> bytes:
    """A record, or any JSON made of records, as compact UTF-8."""
    try:
        return msgspec.json.encode(record)
    except UnicodeEncodeError:
        raise ValidationError("An id or a text holds a lone surrogate, which JSON cannot carry.") from None
    except ValueError:
        raise ValidationError("A whole number has thousands of digits. Give it as text.") from None


def unchecked(record: Callable[P, R]) -> Callable[P, R]:
    """A constructor for values that this package made itself: no type checks, and payloads are not copied."""
    return partial(cast(Any, msgspec.StructMeta.__call__), record)


def payloads(*names: str) -> Callable[[type[R]], type[R]]:
    """Mark the fields of a record that hold free-form JSON."""

    def decorate(record: type[R]) -> type[R]:
        cast(Any, record)._payload_fields = names
        for name in names:
            slot = vars(record)[name]
            setattr(record, f"_{name}", slot)
            setattr(record, name, property(partial(_frozen_on_first_read, slot)))
        return record

    return decorate


def _frozen_on_first_read(slot: Any, record: Record) -> Any:
    value = slot.__get__(record)
    if type(value) is dict:
        value = freeze(value)
    elif type(value) is tuple and value and type(value[0]) is dict:
        value = tuple(map(freeze, value))
    else:
        return _EMPTY if value is msgspec.UNSET else value
    slot.__set__(record, value)
    return value
