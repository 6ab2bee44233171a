schema: economics-task/v1
id: settings-layers
title: Defaults win inside a section
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      A user's port in the "server" section is ignored, and the default is used. Top-level settings work. Fix the
      bug in settings.py, and leave the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
