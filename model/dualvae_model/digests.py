"""Short hashes of what the log has changed, from which cache keys are made.

A position in the log would not do: after a restore, other entries take the same positions.
"""

import orjson
import xxhash


def digest_of(*values: object) -> int:
    """64 bits that are the same in every process, for values that JSON can hold."""
    return xxhash.xxh3_64_intdigest(orjson.dumps(values))
