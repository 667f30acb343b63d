"""What the author of a Triton kernel can declare."""

from __future__ import annotations

from typing import Any

from .. import _native
from .._errors import InvalidInput
from .._keys import Size, Words
from .._planner import encode


def contract_keys(
    indexing: Words = None, granule: Size = None, allow: Words = None
) -> dict[str, Any]:
    """The declaration as batch keys. A mistake is reported here, not at the first launch."""
    keys: dict[str, Any] = {"indexing": indexing, "granule": granule, "allow": allow}
    granule_axes = _native.granule_of(encode(keys))
    if {"offset", "twin"} & set(_words(indexing)):
        raise InvalidInput(
            "the indexing of a Triton kernel is `direct`, `stride` or `infer` on each axis"
        )
    # Triton skips a launch of no programs, and its users rely on that for empty batches.
    return keys | {"granule": granule_axes, "allow": [*_words(allow), "empty-grid"]}


def _words(words: Words) -> list[str]:
    listed = words.split(",") if isinstance(words, str) else words or []
    return [word.strip().lower() for word in listed]
