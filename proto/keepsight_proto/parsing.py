"""Reading a client's JSON into a model, with errors that say what to change."""

from codecs import BOM_UTF8
from typing import TypeVar

import msgspec

from keepsight_proto.errors import KeepsightError
from keepsight_proto.targets import BOX_HINT

Model = TypeVar("Model")


def parse(data: bytes | memoryview, model: type[Model], code: str) -> Model:
    """Decode and validate; a fault in a box is `invalid_box`, and any other has `code`."""
    try:
        return msgspec.json.decode(data[3:] if data[:3] == BOM_UTF8 else data, type=model)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        reason = str(error)[:300]
        if ".box" in reason.rpartition(" - at ")[2]:
            raise KeepsightError("invalid_box", f"{reason}; {BOX_HINT}.") from None
        if "malformed" in reason and any(word in bytes(data) for word in (b"NaN", b"Infinity")):
            reason += "; every number must be finite"
        raise KeepsightError(code, f"{reason}.") from None
