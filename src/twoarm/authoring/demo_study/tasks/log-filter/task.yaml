schema: economics-task/v1
id: log-filter
title: Muting a source hides all the others
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      After muting "db", the log viewer shows only the lines from "db". It should show all the others. Fix the bug
      in logs.py, and leave the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
