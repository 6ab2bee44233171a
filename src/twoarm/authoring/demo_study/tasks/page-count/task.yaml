schema: economics-task/v1
id: page-count
title: The last, partial page is missing
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      With 25 results at 10 a page, the pager offers two pages, and the last five results cannot be reached. Fix
      the bug in paging.py, and leave the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
