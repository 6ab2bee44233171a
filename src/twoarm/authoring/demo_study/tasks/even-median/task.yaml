schema: economics-task/v1
id: even-median
title: The median of an even count is too high
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      The median of 1, 2, 3 and 4 comes out as 3.5. It should be 2.5. Fix the bug in averages.py, and leave the
      tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
