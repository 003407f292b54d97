"""Tells whether a large value is the same as before, without keeping it."""

from hashlib import sha256
from typing import Any
from uuid import UUID

import msgspec


def digest(value: Any) -> UUID:
    """Of anything that has a form in JSON. Loads store these as the keys of their inputs."""
    return UUID(bytes=sha256(msgspec.json.encode(value)).digest()[:16])
