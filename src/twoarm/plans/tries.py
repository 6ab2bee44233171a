"""An earlier try of a trial's arms on its tasks, as the later seal keeps it."""

from typing import Literal

from msgspec import Struct


class Try(Struct, frozen=True):
    """`status` is a trial's, `unregistered`, or `unknown` where its records are gone.

    `conclusions` has each treatment's verdict and decision, if it had ended and they are known. One seal can be run
    twice, so `launches` has the digests of its first and its last launch, where they are known.
    """

    suite: str
    version: int | None
    seal_digest: str | None
    found_in: Literal["runs", ".twoarm", "git"]
    status: str
    jobs: int
    conclusions: dict[str, list[str]] = {}
    launches: tuple[str, ...] = ()

    def is_same(self, other: "Try") -> bool:
        one_run = not (self.launches and other.launches) or not set(self.launches).isdisjoint(other.launches)
        return (self.suite, self.seal_digest) == (other.suite, other.seal_digest) and one_run
