schema: economics-task/v1
id: duration-text
title: Minutes go past 59
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      A video of 3,725 seconds is labelled 1:62:05. It should be 1:02:05. Fix the bug in durations.py, and leave
      the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
