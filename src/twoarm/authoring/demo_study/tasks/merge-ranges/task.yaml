schema: economics-task/v1
id: merge-ranges
title: Merged ranges are cut short
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      Merging the ranges (1, 4) and (3, 8) gives (1, 4). It should give (1, 8). Fix the bug in ranges.py, and
      leave the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
