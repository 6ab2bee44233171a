"""Shortening texts to fit a page: the longest lose their middles first, and every cut is marked."""

from collections.abc import Sequence

from msgspec import Struct, structs

from twoarm.findings import counted

# What a mark takes, with room for its number.
_MARK = 40
# In characters: what an entry takes beside its texts, and the least that it is worth showing in.
_ENTRY_FRAME, _LEAST_ENTRY = 40, 240


class Entry(Struct, frozen=True, omit_defaults=True):
    """A step, a prompt, or a program's output."""

    label: str
    text: str
    result: str = ""
    failed: bool = False
    delegated: bool = False
    times: int = 1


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
    return f"{head}\n[{len(text) - len(head) - len(tail):,} characters left out]\n{tail}"


def size_of(entries: Sequence[Entry]) -> int:
    return sum(_ENTRY_FRAME + len(each.text) + len(each.result) for each in entries)


def fitted(entries: list[Entry], allowance: int) -> list[Entry]:
    """Whole entries go, from the middle, only where even short forms of them all would not fit."""
    if size_of(entries) <= allowance:
        return entries
    if sum(min(size_of([each]), _LEAST_ENTRY) for each in entries) > allowance:
        ends = max(0, allowance // _LEAST_ENTRY - 1) // 2
        left_out = sum(each.times for each in entries[ends : len(entries) - ends])
        gap = Entry("cut", f"[{counted(left_out, 'step')} left out]")
        entries = [*entries[:ends], gap, *entries[len(entries) - ends :]]
    sizes = [len(text) for each in entries for text in (each.text, each.result)]
    most = fair_share(sizes, allowance - _ENTRY_FRAME * len(entries))
    return [
        structs.replace(each, text=shortened(each.text, most), result=shortened(each.result, most)) for each in entries
    ]
