schema: economics-task/v1
id: bounding-box
title: The bounding box has the wrong height
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      The selection box around a wide shape is far too tall: its bottom edge is in the wrong place. Fix the bug in
      boxes.py, and leave the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
