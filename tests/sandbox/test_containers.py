"""`sandbox: docker`, against a real engine."""

import signal
from contextlib import suppress

import psutil
import pytest
from cluster.machines import command_of
from sandbox.servers import OTHER
from sandbox.studies import Enclosed
from support.engine import BASE
from support.studies import codes, wait_until

KEY = "dummy-key-3c9e1b7a"
WAITS = "spend 0.125; sleep 600"


def completed(study):
    return {record["variant"]: record["outcome"]["completed"] for record in study.records().values()}


def wait_for_the_agent(study, servers):
    def has_spent():
        assert servers.poll() is None
        return [note.read_text().split()[:1] for note in study.folder.glob(".twoarm/**/spent")] == [["125000"]]

    wait_until(has_spent, 120)


def test_a_job_has_its_image_its_limits_and_honest_gates(tmp_path, engine):
    agent = f"""spend 0.25; pwd; cat from-image /opt/prepared ~/.profile; ls {tmp_path}/study
    cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes
    if [ $ARM = guided ]; then solve; else rm /bin/grep; echo 'exit 0' > /bin/grep; chmod +x /bin/grep; fi"""
    study = Enclosed(tmp_path, agent, engine, image={"build": "image"}, resources={"cpus": 1000, "memory_mb": 64})
    steps = "echo kept > from-image; echo old > answer.txt; echo profile > /root/.profile"
    study.write("image/Dockerfile", f"FROM {BASE}\nWORKDIR /app\nRUN {steps}\n")
    study.task["prepare"] = ["mkdir /opt && echo prepared > /opt/prepared"]

    study.piloted("--jobs", "2")

    assert completed(study) == {"baseline": False, "guided": True}
    assert study.logs()["guided"].split() == ["/app", "kept", "prepared", "profile", str(64 << 20)]
    guided = study.records()["a0--guided--r1"]
    assert (guided["sandbox"], guided["charged_microusd"]) == ("docker", 250_000)
    assert guided["outcome"]["changed_files"] == ["answer.txt"]


def test_caps_and_timeouts_hold_for_a_user_who_is_not_root(tmp_path, engine):
    agent = """id -u; echo "$HOME"; solve; trap 'spend $last; exit' INT
    if [ $ARM = guided ]; then last=1.5; spend 1.25; else last=0.5; fi; setsid sleep 600 & sleep 600"""
    study = Enclosed(tmp_path, agent, engine, image={"build": "image"}, session_timeout_s=4)
    study.write("image/Dockerfile", f"FROM {BASE}\nUSER agent\n")
    del study.task["reference"]

    study.piloted("--jobs", "2")

    ended = {
        each["variant"]: (each["sessions"][0]["ended"], each["charged_microusd"]) for each in study.records().values()
    }
    assert ended == {"baseline": ("timeout", 500_000), "guided": ("cap", 1_500_000)}
    assert study.logs()["guided"].split() == ["1000", "/home/agent"]
    assert [each["outcome"]["changed_files"] for each in study.records().values()] == [["answer.txt"]] * 2


@pytest.mark.parametrize("victims", ["runner", "all"])
def test_containers_show_no_credential_and_die_with_their_runner(tmp_path, engine, victims):
    study = Enclosed(
        tmp_path, f'[ "$AGENT_KEY" = "$(echo {KEY[::-1]} | rev)" ] && {WAITS}', engine, pass_env=["AGENT_KEY"]
    )
    study.environment["AGENT_KEY"] = KEY
    study.task["prepare"] = ["true"]
    del study.task["reference"]
    with study.unregistered().start("run", "main") as servers:
        wait_for_the_agent(study, servers)
        family = psutil.Process(servers.pid).children(recursive=True)
        assert KEY not in engine.docker("inspect", *engine.leftovers())
        assert KEY not in repr(list(map(command_of, family)))
        for act in (signal.SIGSTOP, signal.SIGKILL):
            for process in family if victims == "all" else family[:1]:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(act)
    wait_until(lambda: not engine.docker("ps", "-aq"))

    study.run("--ceiling", "0.5")

    (void,) = study.events("void")
    assert (void["cause"], void["reported_microusd"], void["charged_microusd"]) == ("runner_died", 125_000, 1_000_000)


def test_a_container_that_is_taken_away_voids_its_job_and_keeps_its_spend(tmp_path, engine):
    study = Enclosed(tmp_path, WAITS, engine)
    del study.task["reference"]
    with study.unregistered().start("run", "main", "--ceiling", "0.1") as servers:
        wait_for_the_agent(study, servers)
        engine.docker("kill", *engine.leftovers())
        servers.wait(120)
    assert [(void["cause"], void["reported_microusd"]) for void in study.events("void")] == [
        ("container_lost", 125_000)
    ]


def test_the_seal_holds_a_named_images_id(tmp_path, engine):
    engine.docker("tag", BASE, "moving")
    study = Enclosed(tmp_path, "spend 0.25", engine, tasks=2, image="moving")
    del study.task["reference"]
    study.save().command("register", "main", "--accept-underpowered")
    engine.docker("build", "--tag", "moving", "-", input=f"FROM {BASE}\nENV CHANGED=1\n".encode())

    (finding,) = study.refusal("run", "main")

    assert finding["code"] == "seal_mismatch"
    assert "image moving" in finding["message"]


def test_what_is_missing_is_refused_with_the_remedy(tmp_path, engine):
    study = Enclosed(tmp_path, "spend 0.25", engine, image="absent:1").unregistered()
    (finding,) = study.refusal("run", "main")
    assert (finding["code"], finding["message"].splitlines()[-1].strip()) == ("missing_image", "docker pull absent:1")

    study.suite["image"] = {"build": "image"}
    study.write("image/Dockerfile", f"FROM {BASE}\nRUN echo no such package; false\n")
    (finding,) = study.save().refusal("run", "main")
    assert "could not be built" in finding["message"]
    assert "no such package" in finding["message"]

    (stopped := study.home / "docker").write_text("#!/bin/sh\necho 'Cannot connect to the daemon' >&2; exit 1\n")
    stopped.chmod(0o755)
    study.environment["PATH"] = f"{study.home}:{study.environment['PATH']}"
    (finding,) = study.refusal("run", "main")
    assert finding["code"] == "sandbox_unavailable"
    assert "does not answer (Cannot connect to the daemon). Start it" in finding["message"]

    study.suite["sandbox"] = "auto"
    assert codes(study.save().refusal("run", "main")) == ["unenforceable"]


@pytest.mark.parametrize("shell", ["busybox", "dash", "bash"])
def test_a_killed_daemon_is_gone_and_the_container_outlives_any_kill(tmp_path, engine, shell):
    agent = """spend 0.25; (sleep 600 & echo $! > /tmp/daemon); kill -9 -1; n=0
    while [ -e /proc/$(cat /tmp/daemon) ] && [ $((n += 1)) -lt 100 ]; do sleep 0.1; done
    [ -e /proc/$(cat /tmp/daemon) ] || solve"""
    study = Enclosed(tmp_path, agent, engine, image={"build": "image"})
    study.write("image/Dockerfile", f"FROM {BASE}\nRUN ln -sf {shell} /bin/sh\n")

    study.piloted("--jobs", "2")

    assert (completed(study), study.events("void")) == ({"baseline": True, "guided": True}, [])


def test_a_proxy_on_this_machines_loopback_is_reached_from_a_container(tmp_path, engine):
    study = Enclosed(tmp_path, "spend 0.25; wget -Y on -qO- http://example.test/agent", engine, network="open")
    study.task["prepare"] = ["wget -Y on -qO- http://example.test/prepare"]
    study.environment["http_proxy"] = f"http://127.0.0.2:{OTHER}"

    study.piloted("--jobs", "2")

    assert study.requests() == {f"{OTHER} http://example.test/{asker}" for asker in ("agent", "prepare")}
