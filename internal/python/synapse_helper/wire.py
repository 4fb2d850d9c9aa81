"""The framing of every message between Go and Python: a line of JSON, then `bytes` raw bytes."""

import json
import math
from collections.abc import Mapping
from typing import IO, Any

Header = dict[str, Any]

_encode_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False, ensure_ascii=False).encode


def pack_message(header: Mapping[str, object], body: bytes = b"") -> bytes:
    """The header always becomes strict JSON in valid UTF-8, since it can hold values from a user's code."""
    header = {**header, "bytes": len(body)}
    try:
        line = _encode_json(header)
    except (TypeError, ValueError):
        line = _encode_json(_coerce_to_json(header))
    return b"".join([line.encode(errors="replace"), b"\n", body])


def _coerce_to_json(value: Any) -> Any:
    """NaN and infinity become null, as in JavaScript. Other values that JSON lacks become lists or strings."""
    if isinstance(value, Mapping):
        return {str(key): _coerce_to_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [_coerce_to_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, (str, int)):
        return value
    return _coerce_to_json(value.tolist()) if hasattr(type(value), "tolist") else str(value)


def unpack_message(message: bytes) -> tuple[Any, bytes]:
    line, _, body = message.partition(b"\n")
    return json.loads(line), body


def read_message(stream: IO[bytes]) -> tuple[Header, bytes]:
    line = stream.readline()
    if not line:
        raise EOFError
    header = json.loads(line)
    return header, stream.read(header["bytes"])
