schema: economics-task/v1
id: free-shipping
title: An order at the threshold pays for shipping
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      An order of exactly $50.00 was charged for shipping, though the shop promises free shipping from $50. Fix
      the bug in shipping.py, and leave the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
