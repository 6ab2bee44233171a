schema: economics-task/v1
id: file-extension
title: Names with two dots get the wrong extension
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      The upload form rejects "holiday.2024.jpg", because it takes the extension to be "2024.jpg". Fix the bug in
      uploads.py, and leave the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
