schema: economics-suite/v1
id: main
version: 2
kind: live
harness: command
command:
- sh
- ../agent.sh
control: baseline
max_budget_usd_per_session: 0.5
sandbox: none
pass_env:
- PROBE
registration:
  strata:
  - id: a
    tasks:
    - a0
    - a1
  - id: b
    tasks:
    - b0
    - b1
  outcomes:
  - id: acceptance
    role: primary
  - id: spend
    role: secondary
    scale: total_ratio
  acceptance:
    gates:
    - acceptance_tests
    - tests_kept
  analysis:
    test: score
    alpha: 0.2
    about: these_tasks
  mde:
    effect: 0.3
  run_order:
    seed: 7
  stopping:
    repetitions: 1
    budget_ceiling_usd: 20
    interim_analysis: none
  decision:
    margin: 0.1
    saving: 0.2
treatment: guided
