"""Between plain Python values and protocol messages."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, Literal

from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet

from incumbent_proto import pb
from incumbent_proto.errors import InputError
from incumbent_proto.text import brief, storable

Sense = Literal["min", "max"]

SERVICE = pb.DESCRIPTOR.services_by_name["IncumbentService"]
SIGNS = {pb.SENSE_MIN: 1, pb.SENSE_MAX: -1}
"""An objective times its sign is a cost: lower is better."""
SENSES = {sign: sense for sense, sign in SIGNS.items()}
_MAY_BE_EMPTY = ("where", "by")
"""No conditions and no grouping are what an empty list of these says."""


def to_sense(sense: str | None) -> pb.Sense:
    if sense is None:
        return pb.SENSE_UNSPECIFIED
    if str(sense).lower() in ("min", "minimize", "minimise"):
        return pb.SENSE_MIN
    if str(sense).lower() in ("max", "maximize", "maximise"):
        return pb.SENSE_MAX
    raise InputError(f"sense is 'min' or 'max', not {sense!r}")


def to_float(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        raise InputError(f"{brief(value)} is too large; numbers reach to 1.8e308") from None
    except TypeError, ValueError:
        raise InputError(f"expected a number, not {brief(value)}") from None


def to_scalar(value: object) -> pb.Scalar:
    """The value as a message. NumPy's values become Python's, and what the protocol has no kind for becomes text."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    match value:
        case None:
            return pb.Scalar()
        case bool():
            return pb.Scalar(flag=value)
        case Integral() if abs(int(value)) < 2**63:
            return pb.Scalar(integer=int(value))
        case Real():
            return pb.Scalar(number=to_float(value))
        case list() | tuple():
            return pb.Scalar(list=pb.Scalars(items=[to_scalar(item) for item in value]))
    return pb.Scalar(text=storable(str(value)))


def from_scalar(scalar: pb.Scalar) -> Any:
    kind = scalar.WhichOneof("kind")
    if kind is None:
        return None
    if kind == "list":
        return [from_scalar(item) for item in scalar.list.items]
    return getattr(scalar, kind)


def to_scalars(values: Mapping[str, object] | None) -> dict[str, pb.Scalar]:
    return {str(name): to_scalar(value) for name, value in (values or {}).items()}


def from_scalars(scalars: Mapping[str, pb.Scalar]) -> dict[str, Any]:
    return {name: from_scalar(scalars[name]) for name in sorted(scalars)}


def fill[M: Message](message: M, options: Mapping[str, Any]) -> M:
    """Set each option in the field of that name, in `message` or one of its groups of options. None is not set."""
    groups = [getattr(message, field.name) for field in message.DESCRIPTOR.fields if _is_group(field)]
    holders = {field.name: holder for holder in (*groups, message) for field in holder.DESCRIPTOR.fields}
    for name, value in options.items():
        if value is not None:
            _set_field(holders[name], name, value)
    return message


def _set_field(message: Message, name: str, value: Any) -> None:
    field: Any = message.DESCRIPTOR.fields_by_name[name]
    try:
        if field.is_repeated:
            is_several = isinstance(value, Iterable) and not isinstance(value, str)
            getattr(message, name).extend(map(str, value if is_several else [value]))
        else:
            setattr(message, name, str(value) if field.type == field.TYPE_STRING else value)
    except TypeError, ValueError, OverflowError:
        raise InputError(f"{name} cannot be {brief(value)}") from None
    if field.is_repeated and not getattr(message, name) and name not in _MAY_BE_EMPTY:
        # On the wire it could not be told from an option that was left out, which means all.
        raise InputError(f"the list of {name} is empty, so it selects nothing")


def _is_group(field: Any) -> bool:
    return bool(field.message_type) and not field.is_repeated


def flatten(message: Message) -> dict[str, Any]:
    """The options that are set in `message` and its groups: the inverse of `fill`."""
    if len(UnknownFieldSet(message)):
        raise InputError("the request has an option that this server does not know; upgrade or restart the server")
    options: dict[str, Any] = {}
    for field, value in message.ListFields():
        if field.message_type:
            options |= flatten(value)
        elif field.is_repeated:
            options[field.name] = list(value)
        else:
            options[field.name] = value
    return options
