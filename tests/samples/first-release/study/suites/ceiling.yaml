schema: economics-suite/v1
id: ceiling
version: 1
kind: live
harness: command
command:
- sh
- ../agent.sh
control: baseline
treatment: guided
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
    - a2
    - a3
    - a4
  - id: b
    tasks:
    - b0
    - b1
    - b2
    - b3
  outcomes:
  - id: spend
    role: primary
    scale: ratio
  - id: acceptance
    role: secondary
  - id: tokens
    role: secondary
  acceptance:
    gates:
    - visible_tests
    - acceptance_tests
    - tests_kept
  analysis:
    test: sign_flip
    alpha: 0.05
  mde:
    effect: 0.3
    sd: 0.2
  run_order:
    seed: 3
  stopping:
    repetitions: 1
    budget_ceiling_usd: 4.3
    interim_analysis: none
