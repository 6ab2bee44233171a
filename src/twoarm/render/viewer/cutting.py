"""Shortening texts to fit a page: the longest lose their middles first, and every cut is marked."""

from collections.abc import Sequence

# What a mark takes, with room for its number.
_MARK = 40


def fair_share(sizes: Sequence[int], allowance: int) -> int:
    """The greatest size such that all fit if none may exceed it."""
    for done, size in enumerate(sorted(sizes)):
        if size > (share := allowance // (len(sizes) - done)):
            return share
        allowance -= size
    return max(sizes, default=0)


def shortened(text: str, most: int) -> str:
    """Its start and its end, cut at line breaks where they are near. Only a bare mark can be longer than `most`."""
    if len(text) <= max(most, _MARK):
        return text
    half = max(0, most - _MARK) // 2
    head, tail = text[:half], text[len(text) - half :]
    if (last := head.rfind("\n")) > half // 2:
        head = head[:last]
    if 0 <= (first := tail.find("\n")) < half // 2:
        tail = tail[first + 1 :]
    return f"{head}\n[{len(text) - len(head) - len(tail):,} characters left out]\n{tail}".strip("\n")
