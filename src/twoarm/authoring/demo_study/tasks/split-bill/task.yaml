schema: economics-task/v1
id: split-bill
title: Shares do not add up to the bill
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      Splitting $10.00 among three people collects the wrong amount. The shares should add up to the bill. Fix the
      bug in bills.py, and leave the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
