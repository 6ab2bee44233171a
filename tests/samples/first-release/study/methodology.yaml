schema: economics-methodology/v1
version: 1
variants:
- id: baseline
  env:
    ARM: baseline
- id: guided
  env:
    ARM: guided
  uptake: used it
success:
- id: visible_tests
- id: acceptance_tests
- id: tests_kept
- id: sessions_completed
title: Four trials
