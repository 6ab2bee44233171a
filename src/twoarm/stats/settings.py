"""The analysis's tunables. A seal stores them, so that a later default changes no result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    grid_points: int = 10_000_000  # the largest grid on which acceptance is tested exactly
    count_grid_points: int = 100_000  # the same for other outcomes whose values are whole numbers
    enumerated_tasks: int = 36  # up to this many tasks that differ, every choice of signs is counted
    draws: int = 99_999
    many_tasks: int = 2_000  # past this many tasks that differ, Monte Carlo makes `draws_for_many` draws
    draws_for_many: int = 9_999
    seed: int = 1

    def draws_for(self, tasks: int) -> int:
        return self.draws if tasks <= self.many_tasks else self.draws_for_many


DEFAULT_SETTINGS = Settings()
