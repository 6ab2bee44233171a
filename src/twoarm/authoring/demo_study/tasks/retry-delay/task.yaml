schema: economics-task/v1
id: retry-delay
title: Retry delays grow by adding
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      Retries should wait 1, 2, 4 and 8 seconds. They wait 1, 3, 5 and 7. Fix the bug in retries.py, and leave the
      tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
