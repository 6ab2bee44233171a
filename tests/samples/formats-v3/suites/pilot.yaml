schema: economics-suite/v1
id: pilot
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
tasks:
- a0
- b0
repetitions: 1
