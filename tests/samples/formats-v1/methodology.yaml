schema: economics-methodology/v1
version: 1
variants:
- id: baseline
  env:
    ARM: baseline
- id: guided
  env:
    ARM: guided
success:
- id: visible_tests
- id: acceptance_tests
- id: tests_kept
- id: sessions_completed
outcomes:
- id: bytes
  command: wc -c < answer.txt
  better: lower
