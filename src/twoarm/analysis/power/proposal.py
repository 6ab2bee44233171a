"""Choosing a design for someone who gives only a budget: the one that is likeliest to end in a decision."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean

from twoarm.analysis.power.answer import Design
from twoarm.analysis.power.question import Question, Terms
from twoarm.analysis.power.sizing import GOOD_CHANCE, MIN_CHANCE, Budget, Sizing, ranked
from twoarm.stats.decision_table import DEFAULT_RULE
from twoarm.stats.models import DEFAULT_COSTS, MAX_TASKS, AcceptanceModel
from twoarm.study.outcomes import ACCEPTANCE

# The sizes, in pairs of jobs, and the margins that are tried where a design is unlikely to decide.
_PAIRS = (30, 45, 60, 80, 100, 120, 150, 200, 250, 300, 400, 500, 700, 1_000, 2_000, 5_000, 20_000)
_MARGINS = (0.05, 0.1, 0.15, 0.2)
_LEAST_JOB_USD = 1e-6


@dataclass(frozen=True)
class Proposal:
    """A design with the score test, one treatment, and the usual alpha and saving.

    `chance` is that of a right decision. `effect` is the least gain in acceptance that it detects with 80% power, or
    None if there is none.
    """

    tasks: int
    repetitions: int
    looks: int
    about: str
    margin: float
    chance: float
    effect: float | None
    expected_jobs: float
    most_jobs: int
    expected_usd: float
    most_usd: float


@dataclass(frozen=True)
class Proposals:
    """The best design and, if it is unlikely to decide, each change that would do.

    `best` is None where too few tasks can be had, or paid for, for any verdict. `with_tasks` keeps to the budget if
    that is enough.
    """

    best: Proposal | None
    with_budget: Proposal | None = None
    with_tasks: Proposal | None = None
    with_margin: Proposal | None = None

    @property
    def is_decidable(self) -> bool:
        return self.best is not None and self.best.chance >= MIN_CHANCE


@dataclass(frozen=True)
class _Limits:
    usd: float
    tasks: int
    margin: float


def propose(
    budget_usd: float,
    job_costs: tuple[float, float],
    most_tasks: int | None,
    margin: float = DEFAULT_RULE.margin,
    *,
    other_model: bool = False,
) -> Proposals:
    """The design likeliest to decide: about `similar_tasks` if that reaches 80%, else whichever is likelier.

    `job_costs` are a job's mean dollars in the control and in the treatment. With `other_model`, the arms' bills are
    taken to differ as these do. `most_tasks` is None where any number can be had.
    """
    control, treatment = (max(cost, _LEAST_JOB_USD) for cost in job_costs)
    search = _Search(round(fmean((control, treatment)), 6), treatment / control - 1 if other_model else None)
    given = _Limits(max(budget_usd, 0), MAX_TASKS if most_tasks is None else most_tasks, margin)
    proposals = Proposals(search.best(given))
    if proposals.is_decidable:
        return proposals
    budgets = [replace(given, usd=usd) for pairs in _PAIRS if (usd := 2 * pairs * search.job_usd + 1e-6) > given.usd]
    tasks = [replace(given, tasks=count) for count in _PAIRS if count > given.tasks]
    both = [replace(each, usd=max(given.usd, 4 * each.tasks * search.job_usd + 1e-6)) for each in tasks]
    with_budget = search.least_that_does(budgets)
    return replace(
        proposals,
        with_budget=with_budget,
        with_tasks=search.least_that_does(tasks) or (None if with_budget else search.least_that_does(both)),
        with_margin=search.least_that_does([replace(given, margin=each) for each in _MARGINS if each != margin]),
    )


@dataclass(frozen=True)
class _Search:
    """`bill` is the change in the bill, where that is known beforehand."""

    job_usd: float
    bill: float | None

    def best(self, limits: _Limits) -> Proposal | None:
        similar = self._proposal(limits, "similar_tasks")
        if similar and similar.chance >= GOOD_CHANCE:
            return similar
        both = filter(None, [similar, self._proposal(limits, "these_tasks")])
        return max(both, key=lambda proposal: proposal.chance, default=None)

    def least_that_does(self, ladder: Sequence[_Limits]) -> Proposal | None:
        """The best design within the first limits that give a good chance or, failing that, an even one."""

        @cache
        def chance(limits: _Limits) -> float:
            """With no looks, which is far quicker and much the same."""
            sizings = (self._sizing(limits, about, looks=1) for about in ("similar_tasks", "these_tasks"))
            return max((design.right for each in sizings for design in _designs(each, limits)[:1]), default=0)

        if not ladder or chance(ladder[-1]) < MIN_CHANCE:
            return None
        wanted = GOOD_CHANCE if chance(ladder[-1]) >= GOOD_CHANCE else MIN_CHANCE
        larger = map(self.best, ladder[bisect_left(ladder, wanted, key=chance) :])
        return next((each for each in larger if each and each.chance >= MIN_CHANCE), None)

    def _proposal(self, limits: _Limits, about: str) -> Proposal | None:
        sizing = self._sizing(limits, about)
        if not (designs := _designs(sizing, limits)):
            return None
        design = next((each for each in map(sizing.with_power, designs) if each.mde is not None), designs[0])
        assert design.tasks is not None and design.cost_usd is not None
        return Proposal(
            tasks=design.tasks,
            repetitions=design.repetitions,
            looks=design.looks,
            about=about,
            margin=limits.margin,
            chance=round(design.right, 5),
            effect=design.mde,
            expected_jobs=round(design.jobs, 1),
            most_jobs=2 * design.tasks * design.repetitions,
            expected_usd=round(design.jobs * self.job_usd, 6),
            most_usd=design.cost_usd,
        )

    def _sizing(self, limits: _Limits, about: str, looks: int | None = None) -> Sizing:
        terms, model = Terms("score", about, rule=replace(DEFAULT_RULE, margin=limits.margin)), AcceptanceModel()
        sizing = Sizing(Question(looks=looks), ACCEPTANCE, terms, model, DEFAULT_COSTS, self.job_usd)
        if self.bill is None:
            return sizing
        # A cheaper model may be as good or worse, and a dearer one as good or better.
        change = min(limits.margin, model.control_rate) * (1 if self.bill > 0 else -1)
        return replace(sizing, truths=[(0.0, self.bill), (change, self.bill)])


def _designs(sizing: Sizing, limits: _Limits) -> list[Design]:
    """Best first."""
    options = list(Budget(sizing, limits.usd, 1).options(limits.tasks)) if limits.tasks else []
    return ranked(options) if options else []
