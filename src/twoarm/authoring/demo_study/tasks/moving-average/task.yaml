schema: economics-task/v1
id: moving-average
title: The moving average drops its last window
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      The smoothed chart never shows the latest reading: the last window is missing. Fix the bug in smoothing.py,
      and leave the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
