schema: economics-task/v1
id: quiet-hours
title: Quiet hours over midnight never apply
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      With quiet hours from 22 to 7, notifications still arrive all night. Fix the bug in notifications.py, and
      leave the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
