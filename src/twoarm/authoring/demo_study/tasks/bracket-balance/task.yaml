schema: economics-task/v1
id: bracket-balance
title: Unclosed brackets count as balanced
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      The formula editor calls "(a + b" balanced. A bracket that is never closed should be an error. Fix the bug
      in brackets.py, and leave the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
