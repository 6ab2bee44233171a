schema: economics-methodology/v1
version: 1
variants:
- id: baseline
  env:
    ARM: baseline
- id: guided
  env:
    ARM: guided
- id: terse
  env:
    ARM: terse
success:
- id: acceptance_tests
- id: tests_kept
- id: sessions_completed
outcomes:
- id: review
  judge:
    rubric: ./rubric.md
    harness: command
    command:
    - sh
    - ./judge.sh
    max_budget_usd: 0.1
  better: higher
