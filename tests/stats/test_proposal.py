from twoarm.analysis.power.proposal import propose


def test_similar_tasks_are_chosen_where_they_reach_80_percent_and_tasks_come_before_repetitions():
    ample, short = propose(300, (0.5, 0.5), None).best, propose(140, (0.3, 0.3), 150).best
    assert (ample.about, ample.tasks, ample.repetitions, ample.looks) == ("similar_tasks", 300, 1, 5)
    assert ample.expected_usd < ample.most_usd == 300
    assert (short.about, short.tasks, short.repetitions) == ("these_tasks", 116, 2)
    assert min(ample.chance, short.chance) >= 0.8


def test_a_much_cheaper_model_is_easier_to_decide_on_than_instructions():
    chances = [propose(135, (1, 0.3), 150, other_model=other).best.chance for other in (False, True)]
    assert chances[0] + 0.1 < chances[1]


def test_each_remedy_for_a_hopeless_design_does_what_it_says():
    poor, few = propose(140, (1, 1), 150), propose(140, (0.3, 0.3), 8)
    assert not poor.is_decidable
    assert (poor.with_tasks, few.with_budget) == (None, None)
    assert propose(poor.with_budget.most_usd, (1, 1), 150).best.chance >= 0.8
    assert propose(140, (0.3, 0.3), few.with_tasks.tasks).best.chance >= 0.8


def test_with_no_task_there_is_no_design():
    assert propose(100, (0, 0), 0).best is None
