schema: economics-task/v1
id: password-rules
title: Passwords without a digit are accepted
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      The sign-up form accepts "correcthorse", although a password needs both a letter and a digit. Fix the bug in
      passwords.py, and leave the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
