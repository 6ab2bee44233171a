schema: economics-task/v1
id: percent-change
title: Growth is understated
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      Sales rose from 80 to 100, and the dashboard shows +20%. That is a rise of 25%. Fix the bug in growth.py,
      and leave the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
