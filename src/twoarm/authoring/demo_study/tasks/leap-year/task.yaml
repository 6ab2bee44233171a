schema: economics-task/v1
id: leap-year
title: February 2000 has 28 days
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      The birthday form rejects 29 February 2000, which was a real day. Fix the bug in months.py, and leave the
      tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
