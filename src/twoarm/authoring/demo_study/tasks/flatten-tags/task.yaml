schema: economics-task/v1
id: flatten-tags
title: Nested tags stay nested
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      A post whose tags include a nested list comes out with a list among its tags. All tags should be at one
      level. Fix the bug in tags.py, and leave the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
