"""Trials that end in a decision: looks, several treatments, and the bill."""

import json
import random
import re
import shutil

import pytest
from report.entered import enter, planned
from support.decisions import ENDINGS, deciding, ended, several
from support.studies import TWOARM, Study, codes, findings_of, wait_until

from twoarm.analysis.suites import read_suite
from twoarm.core.digests import stamped
from twoarm.render.summary import summary_text
from twoarm.stats.methods import Score
from twoarm.study import load

# Guided solves every task, and baseline one in four.
WINS = 'spend 0.25; [ "$ARM" = guided ] || [ $((TWOARM_SEED % 4)) = 0 ] && solve; exit 0'


def decision_of(summary):
    return summary["decision"]["action"], summary["decision"]["reason"]


def prose(study, *flags):
    return " ".join(study.command("summary", "main", *flags).stdout.split())


@pytest.mark.parametrize(
    ("ending", "first_line", "why"),
    [
        (("adopt", "better"), "Adopt guided: use it rather than baseline.", "It solves more tasks"),
        (("reject", "worse"), "Reject guided: use baseline instead.", "It solves fewer tasks"),
        (("adopt", "cheaper_and_no_worse"), "Adopt guided: use it rather than baseline.", "It costs less, and any"),
        (("reject", "not_worth_it"), "Reject guided: use baseline instead.", "It saves less than the 20%"),
        (("undecided", None), "Undecided on guided: change nothing for now.", "It leans towards rejecting"),
    ],
    ids=ENDINGS,
)
def test_the_short_result_opens_with_the_decision_and_why(tmp_path, ending, first_line, why):
    study = ended(tmp_path, ending[1] or "undecided")
    summary = study.summary()
    assert decision_of(summary) == ending
    assert summary["contrasts"] == [{key: summary[key] for key in summary["contrasts"][0]}]
    short, _, rest = study.command("summary", "main").stdout.partition("\n\nCaveats:\n")
    lines = short.splitlines()
    assert (lines[0], lines[1][: len(why)], lines[-1][:6]) == (first_line, why, "Next: ")
    assert len(lines) <= 15
    assert all(line.startswith("  ") for line in rest.splitlines())
    assert "the margin, the 10 points" in " ".join(short.split())
    assert f"The trial cost ${summary['spend']['charged_usd']:.2f}, for 200 jobs: 100 tasks, once in each arm." in lines
    solved, bill = (line for line in lines if re.search(r"\d%? to [-+]\d", line))
    assert solved.startswith("  Tasks solved")
    assert solved.endswith("{:+.1f} to {:+.1f}".format(*(100 * end for end in summary["primary"]["interval"])))
    assert bill.endswith("{:+.1%} to {:+.1%}".format(*summary["decision"]["bill"]["interval"]))
    full = study.command("summary", "main", "--full").stdout
    assert (full.startswith(short), summary["plan_digest"] in full, "p = " in full) == (True, True, True)
    study.command("summary", "main", "--require", "favourable", "--require", ending[0])
    study.command("summary", "main", "--require", "reject" if ending[0] == "adopt" else "adopt", exits=1)


def test_an_undecided_result_says_the_most_to_lose_and_what_would_settle_it(tmp_path):
    study = ended(tmp_path, "undecided")
    summary, text = study.summary(), prose(study)
    more, new = summary["decision"]["to_settle"], summary["decision"]["new_trial"]
    assert more["usd"] == pytest.approx(more["tasks"] * (0.4 + 0.44), rel=0.02)
    assert more["trial_usd"] == pytest.approx(more["usd"] + 84)
    assert (new["tasks"], new["about"]) == (100, "these_tasks")
    assert new["usd"] == pytest.approx(new["repetitions"] * summary["spend"]["charged_usd"])
    assert f"loses {-100 * summary['primary']['interval'][0]:.1f} points of tasks solved" in text
    assert f"with {new['repetitions']} repetitions and `about: these_tasks`, is likely to settle it for them" in text
    assert f"about ${new['usd']:,.2f} in all" in text


def test_the_new_trial_is_likely_to_decide_where_the_figures_hold(tmp_path):
    """Every task's true rates are 50% and 57%, which is what the first trial saw."""
    study = deciding(planned(tmp_path, strata=(40,), repetitions=5), about="these_tasks", margin=0.01).seal()
    draws = random.Random(1)
    passes = {arm: draws.sample([1] * n + [0] * (200 - n), 200) for arm, n in (("baseline", 100), ("guided", 114))}
    new = enter(study, lambda job: (bool(passes[job.variant].pop()), 0.1)).summary()["decision"]["new_trial"]

    def decides():
        runs = range(new["repetitions"])
        tasks = [tuple([draws.random() < rate for _ in runs] for rate in (0.5, 0.57)) for _ in range(new["tasks"])]
        return Score("these_tasks").estimate(tasks, binary=True, scale="difference", alpha=0.05).interval[0] > 0

    assert 0.7 < sum(decides() for _ in range(300)) / 300 < 0.9


def test_the_longest_short_result_fits_15_lines(tmp_path):
    study = deciding(planned(tmp_path, strata=(30,), repetitions=3, ceiling=30), about="these_tasks")
    study.suite["treatment"] = study.methodology["variants"][1]["id"] = "a-treatment-with-a-very-long-name-indeed"
    enter(study.seal(), lambda job: (job.task == "a0", 0.4 if job.variant == "baseline" else 0.1))
    assert len(study.summary()["decision"]["unmet_conditions"]) == 2
    assert len(study.command("summary", "main").stdout.partition("\n\nCaveats:")[0].splitlines()) <= 15


def test_a_caller_may_replace_the_next_step(tmp_path):
    result = read_suite(load.Study(ended(tmp_path, "better").folder), "main")
    assert re.findall("Next.*", summary_text(result, next_step="Next: commit it.")) == ["Next: commit it."]
    assert "Next" not in summary_text(result, next_step="")


def test_the_bill_is_the_ratio_of_totals_where_a_typical_task_says_otherwise(tmp_path):
    def result(job):
        return job.task != "a1", 0.1 if job.variant == "baseline" else 0.9 if job.task == "a0" else 0.05

    study = deciding(planned(tmp_path, strata=(10,)))
    study.registration["outcomes"].append({"id": "tokens", "role": "secondary", "scale": "ratio"})
    summary = enter(study.seal(), result).summary()
    bill, per_accepted = summary["secondary"][:2]
    assert bill == summary["decision"]["bill"]
    assert (bill["difference"], per_accepted["difference"]) == pytest.approx((0.35, 0.35))
    assert (per_accepted["control"], per_accepted["treatment"]) == pytest.approx((1 / 9, 1.35 / 9))
    study.command("verify", "main")


@pytest.mark.parametrize(
    ("arm", "unknown", "reason"), [("guided", 1, "cheaper_and_no_worse"), ("guided", 50, None), ("baseline", 30, None)]
)
def test_a_saving_must_hold_with_unknown_costs_set_against_it(tmp_path, arm, unknown, reason):
    def result(job):
        lost = job.variant == arm and int(job.task[1:]) < unknown
        return True, None if lost else 0.3 if job.variant == "guided" else 0.4

    decision = enter(deciding(planned(tmp_path, strata=(100,), cap=0.5)).seal(), result).summary()["decision"]
    assert decision["bill"]["difference"] == -0.25
    assert (decision["reason"], decision["unknown_costs"]) == (reason, unknown)


@pytest.mark.parametrize(("unknown", "reason"), [(1, "not_worth_it"), (50, None)])
def test_a_rejection_must_hold_with_unknown_costs_set_against_it(tmp_path, unknown, reason):
    def result(job):
        return True, None if job.variant == "guided" and int(job.task[1:]) < unknown else 0.4

    decision = enter(deciding(planned(tmp_path, strata=(100,), cap=0.5)).seal(), result).summary()["decision"]
    assert (decision["bill"]["difference"], decision["reason"]) == (0, reason)
    if reason:
        assert decision["bill_at_worst"]["totals"] == pytest.approx({"control": 40, "treatment": 39.6})


def after_a_void(top, job, cost):
    """100 tasks that both arms solve. One job first had a void attempt, which spent $9."""
    study = deciding(planned(top, strata=(100,), cap=10, ceiling=500)).seal()
    return enter(study, lambda each: (True, cost if each.variant == "guided" else 0.2), voids={job: 9})


def test_a_rejection_is_held_against_the_controls_void_attempts(tmp_path):
    decision = after_a_void(tmp_path, "a0--baseline--r1", 0.2).summary()["decision"]
    assert decision["reason"] == "not_worth_it"
    assert decision["sensitivity"] == {"jobs": 1, "action": "undecided", "reason": None, "survives": False}


def test_a_result_about_these_tasks_says_so_once_in_its_first_line(tmp_path):
    study = deciding(planned(tmp_path, strata=(12,), repetitions=3), about="these_tasks")
    enter(study.seal(), lambda job: (job.variant == "guided" or int(job.task[1:]) > 1, 0.25))
    primary = study.summary()["primary"]
    assert primary["interval"][0] > 0 > primary["similar_tasks_interval"][0]
    first, rest = study.command("summary", "main").stdout.split("\n", 1)
    assert (first.endswith("This holds for these 12 tasks alone."), "these 12" in rest) == (True, False)
    protocol = {"id": "first", "suite": "main", "registration_digest": study.summary()["registration_digest"]}
    study.write("protocols.yaml", json.dumps({"schema": "twoarm-protocols/v1", "protocols": [protocol]}))
    assert "favourable, adopt, on these 12 tasks" in study.command("summary").stdout
    study.suite["version"] = 2
    assert "favourable and adopt on these 12 tasks" in prose(study.seal())


def test_a_decision_is_held_against_void_attempts_and_their_spend(tmp_path):
    study = after_a_void(tmp_path, "a0--guided--r1", 0.14)
    decision = study.summary()["decision"]
    assert decision["reason"] == "cheaper_and_no_worse"
    assert decision["sensitivity"] == {"jobs": 1, "action": "undecided", "reason": None, "survives": False}
    assert "The decision does NOT survive" in study.command("summary", "main").stdout


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """8 tasks x 3 that stop at the second of three looks, and the same study as it was sealed."""
    study = deciding(planned(tmp_path_factory.mktemp("looks"), agent=WINS, strata=(8,), repetitions=3), looks=3).seal()
    sealed = shutil.copytree(study.folder, study.folder.with_name("sealed"))
    return study, study.run(), sealed


def test_a_trial_stops_at_the_first_look_with_a_decision(unbroken):
    study, summary, _ = unbroken
    assert (summary["status"], decision_of(summary), summary["decision"]["look"]) == (
        "stopped_at_look",
        ("adopt", "better"),
        2,
    )
    assert len(study.launches()) == 32
    assert [pair["reason"] for pair in summary["missing"]["a"]] == ["look"] * 8
    assert summary["primary"]["level"] == pytest.approx(0.9788, abs=1e-4)
    looks = [entry for entry in study.journal() if entry["event"] == "look"]
    assert [(each["look"], each["go_on"]) for each in looks] == [(1, ["guided"]), (2, [])]
    assert set(looks[0]) == {"schema", "event", "look", "go_on", "at", "previous", "digest"}
    assert "tends to be too large" in " ".join(study.command("summary", "main").stdout.split())
    study.command("verify", "main")


@pytest.mark.parametrize("jobs", [1, 8])
def test_a_killed_trial_resumes_to_the_same_jobs_and_decision(unbroken, tmp_path, jobs):
    whole, expected, sealed = unbroken
    study = Study(tmp_path)
    shutil.rmtree(study.folder)
    shutil.copytree(sealed, study.folder)
    for launched in (5, 17, 24):
        with study.start("run", "main", "--jobs", jobs):
            wait_until(lambda launched=launched: len(study.launches()) >= launched)
    summary = study.run("--jobs", jobs)
    assert study.records().keys() == whole.records().keys()
    for result in (summary, expected):
        result["primary"]["sensitivity"] = result["decision"]["sensitivity"] = None
    assert (summary["primary"], summary["decision"]) == (expected["primary"], expected["decision"])
    study.command("verify", "main")


@pytest.mark.parametrize(("kept", "go_on", "code"), [(32, [], "look_mismatch"), (30, ["guided"], "bad_look")])
def test_verify_recomputes_each_look(unbroken, tmp_path, kept, go_on, code):
    study, entries = Study(tmp_path), unbroken[0].journal()
    shutil.copytree(unbroken[0].folder, study.folder, dirs_exist_ok=True)
    look = {key: value for key, value in entries[32].items() if key != "digest"}
    entries[kept:] = [stamped(look | {"go_on": go_on, "previous": entries[kept - 1]["digest"]})]
    study.write("runs/main/v1/journal.jsonl", "".join(json.dumps(each) + "\n" for each in entries))
    for name in study.records().keys() - {each.get("job") for each in entries}:
        (study.runs / f"{name}.json").unlink()
    assert codes(study.json("verify", "main", exits=1)["findings"]) == [code]


def test_after_a_stop_at_the_ceiling_the_next_looks_level_holds(tmp_path):
    study = deciding(planned(tmp_path, strata=(9,), repetitions=3, ceiling=5), looks=3)
    summary = enter(
        study.seal(), lambda job: (True, 0.2 + 0.02 * (job.variant == "guided") - 0.04 * (job.task == "a0"))
    ).summary()
    assert (summary["status"], summary["decision"]["look"]) == ("stopped_at_ceiling", 2)
    assert summary["primary"]["level"] == summary["decision"]["bill"]["level"] == pytest.approx(0.9788, abs=1e-4)


def test_a_decided_treatment_launches_no_more_and_shows_nothing_until_all_have_ended(tmp_path):
    def result(job):
        return job.variant == "long" or (job.task == "a0" and job.variant == "short"), 0.25

    study = several(deciding(planned(tmp_path, strata=(12,), repetitions=2), looks=2), "short", "long").seal()
    blind = enter(study, result, jobs=40).summary()
    assert (blind["status"], {pair["reason"] for pair in blind["missing"]["a"]}) == ("running", {"pending"})
    assert [(each["treatment"], each["primary"], each["decision"]) for each in blind["contrasts"]] == [
        ("short", None, None),
        ("long", None, None),
    ]
    assert codes(study.refusal("amend", "main", "--ceiling", 200, "--why", "more")) == ["unblinded"]

    summary = enter(study, result).summary()
    assert (summary["status"], summary["primary"], summary["secondary"], summary["decision"]) == (
        "complete",
        None,
        [],
        None,
    )
    assert [(each["decision"]["action"], each["decision"]["look"]) for each in summary["contrasts"]] == [
        ("undecided", 2),
        ("adopt", 1),
    ]
    assert len(study.records()) == 24 + 24 + 12
    lines = study.command("summary", "main").stdout.splitlines()
    assert [line.split(":")[0] for line in lines[:2]] == ["Undecided on short", "Adopt long"]
    assert codes(study.refusal("summary", "main", "--require", "adopt")) == ["no_treatment_named"]
    study.command("summary", "main", "--require", "adopt", "--treatment", "long")
    study.command("summary", "main", "--require", "adopt", "--treatment", "short", exits=1)
    study.command("verify", "main")


def test_alpha_is_split_among_treatments(tmp_path):
    study = several(planned(tmp_path, strata=(7,)), "short", "long").seal()
    summary = enter(
        study, lambda job: (job.variant == "long" or (job.variant == "short" and job.task != "a0"), 0.1)
    ).summary()
    found = [
        (each["primary"]["p_value"], each["primary"]["level"], each["primary"]["verdict"])
        for each in summary["contrasts"]
    ]
    assert found == [(2 * 2 / 2**6, 0.975, "inconclusive"), (2 * 2 / 2**7, 0.975, "favourable")]


@pytest.mark.parametrize(("failing", "lost"), [("short", ["short"]), ("baseline", ["short", "long"])])
def test_skipping_a_control_job_gives_up_its_block_and_a_treatments_only_its_pair(tmp_path, failing, lost):
    agent = f"spend 0.1; [ $task$ARM = a1{failing} ] && exit 75; solve"
    study = several(planned(tmp_path, agent=agent, strata=(3,), alpha=0.5), "short", "long").seal()
    study.run(exits=3)
    study.command("skip", "main", f"a1--{failing}--r1", "--why", "never runs")
    summary = study.run()
    assert [(pair["treatment"], pair["reason"]) for pair in summary["missing"]["a"]] == [
        (arm, "skipped") for arm in lost
    ]
    assert summary["pairs"] == {"planned": 6, "complete": 6 - len(lost)}
    study.command("verify", "main")


def test_a_pilot_takes_several_treatments(tmp_path):
    study = several(Study.tiny(tmp_path, "spend 0.25; solve"), "short", "long").unregistered()
    summary = study.run()
    assert [(each["treatment"], each["pairs"]["valid"]) for each in summary["contrasts"]] == [("short", 2), ("long", 2)]
    study.command("report", "main", "--out", study.probe / "pilot.md")


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda s: s.registration["analysis"].update(test="sign_flip"), "invalid_value"),
        (
            lambda s: (
                s.registration["outcomes"][1].update(role="primary", scale="ratio")
                or s.registration["outcomes"][0].update(role="secondary")
                or s.registration["mde"].update(sd=1)
            ),
            "invalid_value",
        ),
        (lambda s: s.registration["outcomes"][2].update(scale="ratio"), "invalid_value"),
        (lambda s: s.registration["outcomes"][0].update(scale="total_ratio"), "invalid_value"),
        (lambda s: s.registration["decision"].update(margin=10), "invalid_value"),
        (lambda s: s.registration["stopping"].update(interim_analysis={"looks": 6}), "invalid_value"),
        (lambda s: s.registration["stopping"].update(interim_analysis={"look": 2}), ["missing_key", "unknown_key"]),
        (lambda s: s.registration["stopping"].update(interim_analysis={"looks": 2}, repetitions=3), "invalid_looks"),
        (lambda s: deciding(s, looks=2, about="these_tasks"), "invalid_looks"),
        (lambda s: s.registration["analysis"].update(alpha=0.01), "cannot_reject"),
        (lambda s: several(s, "a", "b", "c", "d"), "cannot_reject"),
        (lambda s: s.suite.update(treatments=["guided"]), "invalid_value"),
        (lambda s: several(s, "guided", "baseline"), ["cannot_reject", "same_variant"]),
    ],
)
def test_a_design_that_does_not_fit_is_refused_on_load(tmp_path, change, code):
    study = deciding(Study(tmp_path))
    assert findings_of(study.save().folder) == []
    change(study)
    assert codes(findings_of(study.save().folder)) == ([code] if isinstance(code, str) else code)


def test_the_plan_digest_covers_every_input_and_no_time_or_place(tmp_path):
    def sealed(study):
        return study.json("register", "main", "--accept-underpowered", program=(TWOARM,))

    one, other = (planned(tmp_path / name).save() for name in ("one", "other"))
    first, second = sealed(one), sealed(other)
    assert first["plan_digest"] == second["plan_digest"] == one.summary()["plan_digest"]
    other.write("agent.sh", "solve\n")
    third = other.json("register", "main", "--accept-underpowered")
    assert third["registration_digest"] == first["registration_digest"]
    assert third["plan_digest"] != first["plan_digest"]


@pytest.mark.parametrize(
    ("tasks", "solved", "cost", "unmet", "words"),
    [
        (99, 50, 0.2, [("pairs", "cheaper_and_no_worse", 100, 99)], "needs 100 jobs in each arm, not 99"),
        (
            100,
            19,
            0.2,
            [("control_rate", "cheaper_and_no_worse", 0.2, 0.19)],
            "leans neither way: the margin needs the control to solve 20% of tasks, and it solved 19%",
        ),
        (
            100,
            0,
            0.4,
            [("control_rate", "not_worth_it", 0.2, 0)],
            "leans neither way: the margin needs the control to solve 20% of tasks, and it solved 0%",
        ),
        (100, 20, 0.2, [], "Adopt guided"),
    ],
)
def test_an_undecided_result_names_the_condition_that_stopped_it(tmp_path, tasks, solved, cost, unmet, words):
    study = deciding(planned(tmp_path, strata=(tasks,))).seal()
    enter(study, lambda job: (int(job.task[1:]) < solved, cost if job.variant == "guided" else 0.4))
    decision = study.summary()["decision"]
    assert [tuple(each.values()) for each in decision["unmet_conditions"]] == unmet
    assert (decision["action"] == "undecided") == bool(unmet)
    assert (decision["to_settle"] or {}).get("tasks") == (1 if tasks == 99 else None)
    assert words in prose(study).partition("Tasks solved")[0]


def test_a_trial_stopped_at_its_ceiling_gives_the_whole_cost_of_a_new_one(tmp_path):
    study = deciding(planned(tmp_path, strata=(40,), repetitions=2, ceiling=20)).seal()
    summary = enter(study, lambda job: (int(job.task[1:]) % 2 == 0, 0.4)).summary()
    more, new, text = summary["decision"]["to_settle"], summary["decision"]["new_trial"], prose(study)
    assert (summary["status"], new["tasks"]) == ("stopped_at_ceiling", 40)
    assert more["trial_usd"] == pytest.approx((summary["primary"]["tasks"] + more["tasks"]) * more["repetitions"] * 0.8)
    assert new["usd"] == pytest.approx(40 * new["repetitions"] * 0.8)
    assert f"about ${new['usd']:,.2f} in all" in text
    assert f"${more['usd']:,.2f}" not in text


def test_a_trial_sealed_under_the_first_version_keeps_its_methods_and_its_few_tasks(tmp_path):
    study = deciding(planned(tmp_path, strata=(5,), alpha=0.05))
    assert codes(findings_of(study.save().folder)) == ["cannot_reject"]
    (study.folder / "runs/main/v1").mkdir(parents=True)
    study.write("runs/main/v1/seal.json", "{}")
    seal = json.loads((study.seal().folder / "runs/main/v1/seal.json").read_text())
    assert seal["analysis"]["version"] == 2
    seal["analysis"]["version"] = 1
    del seal["digest"]
    study.write("runs/main/v1/seal.json", json.dumps(stamped(seal)))
    summary = enter(study, lambda job: (job.variant == "guided", 0.25)).summary()
    assert (decision_of(summary), summary["decision"]["bill"]["interval"]) == (("adopt", "better"), [0, 0])
