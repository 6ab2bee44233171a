import hashlib
from collections import Counter
from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from twoarm.trial.order import block_seed, seeded_order

ARMS = ("control", "treatment")
SEEDS = st.integers(0, 2**53 - 1)
REPETITIONS = st.integers(1, 4)
STRATA = st.lists(st.integers(1, 25), min_size=1, max_size=7).map(
    lambda sizes: {f"s{index}": [f"t{index}.{n}" for n in range(size)] for index, size in enumerate(sizes)}
)


@given(STRATA, REPETITIONS, SEEDS)
def test_every_pair_comes_once_with_its_jobs_adjacent_and_rounds_in_turn(strata, repetitions, seed):
    order = seeded_order(strata, repetitions, seed, ARMS)
    for first, second in zip(order[::2], order[1::2], strict=True):
        assert first.block == second.block
        assert {first.variant, second.variant} == set(ARMS)
        assert first.task in strata[first.stratum]
    planned = [(task, number) for tasks in strata.values() for task in tasks for number in range(1, repetitions + 1)]
    assert sorted(job.block for job in order[::2]) == sorted(planned)
    assert [job.repetition for job in order] == sorted(job.repetition for job in order)


@given(STRATA, REPETITIONS, SEEDS)
def test_no_stratum_is_ever_a_whole_pair_from_its_share(strata, repetitions, seed):
    total, seen = sum(map(len, strata.values())), Counter()
    for done, job in enumerate(seeded_order(strata, repetitions, seed, ARMS)[::2], 1):
        seen[job.stratum] += 1
        assert all(abs(seen[name] - Fraction(done * len(tasks), total)) < 1 for name, tasks in strata.items())


@given(STRATA, REPETITIONS, SEEDS)
def test_the_lead_alternates_within_each_stratum_and_between_their_starts(strata, repetitions, seed):
    leads = {}
    for job in seeded_order(strata, repetitions, seed, ARMS)[::2]:
        leads.setdefault(job.stratum, []).append(job.variant)
    for arms in (*leads.values(), [arms[0] for arms in leads.values()]):
        assert all(arms[index] != arms[index + 1] for index in range(len(arms) - 1))


@given(STRATA, REPETITIONS, SEEDS, st.randoms())
def test_strata_count_as_sets(strata, repetitions, seed, random):
    shuffled = {
        name: random.sample(strata[name], len(strata[name])) for name in random.sample(list(strata), len(strata))
    }
    assert seeded_order(shuffled, repetitions, seed, ARMS) == seeded_order(strata, repetitions, seed, ARMS)


def test_seeds_and_rounds_shuffle_afresh_and_either_arm_can_lead():
    strata = {"all": [f"t{number}" for number in range(12)]}
    orders = [seeded_order(strata, 2, seed, ARMS) for seed in range(200)]
    assert len({tuple(job.task for job in half) for order in orders for half in (order[:24], order[24:])}) == 400
    assert 75 < sum(order[0].variant == "control" for order in orders) < 125


def as_the_manual_gives_it(strata, repetitions, seed):
    def draw(*labels):
        return hashlib.sha256("\n".join(["twoarm-order/v1", str(seed), *map(str, labels)]).encode()).digest()

    total, slack = sum(map(len, strata.values())), Fraction(1, max(2, 2 * len(strata) - 2))
    leads, order = {}, []
    for number in range(1, repetitions + 1):
        names, taken = sorted(strata, key=lambda name: draw("stratum", number, name)), Counter()
        for step in range(1, total + 1):
            share = {name: Fraction(len(strata[name]), total) for name in names}
            eligible = [name for name in names if step * share[name] - taken[name] >= slack]
            name = min(eligible, key=lambda name: (taken[name] + 1 - slack) // share[name])
            task = sorted(strata[name], key=lambda task: draw("task", number, task))[taken[name]]
            taken[name] += 1
            lead = leads.setdefault(name, (draw("lead")[0] + len(leads)) % 2)
            order += [f"{task}--{ARMS[side]}--r{number}" for side in (lead, 1 - lead)]
            leads[name] = 1 - lead
    return order


@given(STRATA, REPETITIONS, SEEDS)
def test_the_manual_is_enough_to_redo_the_order(strata, repetitions, seed):
    order = [job.id for job in seeded_order(strata, repetitions, seed, ARMS)]
    assert order == as_the_manual_gives_it(strata, repetitions, seed)


def test_a_known_order_never_changes():
    order = seeded_order({"small": ["a", "b", "c"], "large": ["x", "y"]}, 2, 20261019, ARMS)
    assert " ".join(f"{job.task}{job.variant[0].upper()}" for job in order[::2]) == "bC xT aT yC cC bT yT aC xC cT"
    assert block_seed(20261019, ("a", 1)) == 513562258


@given(STRATA, REPETITIONS, SEEDS, st.integers(3, 9))
def test_each_of_many_arms_leads_equally_often_along_each_stratum(strata, repetitions, seed, count):
    arms = [f"arm{number}" for number in range(count)]
    order, leads = seeded_order(strata, repetitions, seed, arms), {name: dict.fromkeys(arms, 0) for name in strata}
    for start in range(0, len(order), count):
        block, led = order[start : start + count], leads[order[start].stratum]
        assert (len({job.block for job in block}), sorted(job.variant for job in block)) == (1, arms)
        led[block[0].variant] += 1
        assert max(led.values()) - min(led.values()) <= 1
