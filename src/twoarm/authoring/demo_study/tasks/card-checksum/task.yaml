schema: economics-task/v1
id: card-checksum
title: Valid card numbers are rejected
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      Checkout rejects some valid card numbers, such as the test number 5555 5555 5555 4444. Fix the bug in
      cards.py, and leave the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
