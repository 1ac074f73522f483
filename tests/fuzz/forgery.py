"""Changes that keep a JSON document well formed, since random bytes seldom get past its parser."""

import copy
import json

NUMBERS = [0, 1, -1, 2, 7, 255, 65535, 10**7, -(10**7), 2**31, 2**53, 2**64, 0.5, 1e-9, 1e-300, 1e7, 3e38, -3e38, 1e308]
ODDITIES = [*NUMBERS, float("nan"), None, True, "", "a", "\ud800", "x" * 2000, [], [[]], {}, [1, 1, 1, 1]]


def places(value):
    """Each (holder, key) in a document."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def forge(document, random):
    """Drop one value, or replace it: a number mostly with another, anything with an oddity or with a neighbour."""
    if not (everywhere := list(places(document))):
        return
    (holder, key), (other_holder, other_key) = random.choices(everywhere, k=2)
    luck = random.random()
    if luck < 0.7 and type(holder[key]) in (int, float):
        holder[key] = random.choice(NUMBERS)
    elif luck < 0.9:
        holder[key] = copy.deepcopy(random.choice([*ODDITIES, *[other_holder[other_key]] * 10]))
    else:
        del holder[key]


def forged_header(data, length_at, start, random):
    """`data` with its JSON forged. The JSON begins at `start`, and a little-endian uint32 gives its length."""
    end = start + int.from_bytes(data[length_at : length_at + 4], "little")
    try:
        document = json.loads(data[start:end])
    except (ValueError, RecursionError):
        return data
    forge(document, random)
    text = json.dumps(document).encode()
    return data[:length_at] + len(text).to_bytes(4, "little") + data[length_at + 4 : start] + text + data[end:]


def mangled(data, random):
    """A few bytes written over, put in or taken out."""
    at = random.randrange(len(data) + 1)
    return data[:at] + random.randbytes(random.randrange(4)) + data[at + random.randrange(4) :]
