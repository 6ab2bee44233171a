"""Which models answered each arm, against those that the arms asked for."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations, product
from typing import NamedTuple

from twoarm.harnesses.prices import is_alias, same_model


class Mismatch(NamedTuple):
    arm: str
    asked: str
    answered: str
    jobs: int


class Answering:
    """The models that answered each arm, against those `asked` for. Jobs are added as they ended."""

    def __init__(self, asked: Mapping[str, str | None]) -> None:
        self._asked = {arm: model for arm, model in asked.items() if model}
        self._jobs: Counter[tuple[str, str]] = Counter()

    def add(self, arm: str, models: Iterable[str]) -> None:
        self._jobs.update((arm, model) for model in models if arm in self._asked)

    @property
    def unlike_arms(self) -> list[tuple[str, str]]:
        """The pairs of arms that ask for different models."""
        return [pair for pair in combinations(self._asked, 2) if not same_model(*map(self._asked.__getitem__, pair))]

    def mismatches(self) -> Iterator[Mismatch]:
        """An alias means the model that answered it first."""
        first: dict[str, str] = {}
        for (arm, model), jobs in self._jobs.items():
            meant = first.setdefault(asked := self._asked[arm], model)
            if not same_model(asked, model) and not (is_alias(asked) and same_model(meant, model)):
                yield Mismatch(arm, asked, model, jobs)

    def shared(self) -> str | None:
        """A sentence, if one model answered two arms that ask for different ones."""
        for arms, ((one, model), (other, its_model)) in product(self.unlike_arms, product(self._jobs, repeat=2)):
            if (one, other) == arms and same_model(model, its_model):
                asks = f"{one} asks for {self._asked[one]} and {other} for {self._asked[other]}"
                return f"The arm {asks}, but {model} answered both."
        return None
