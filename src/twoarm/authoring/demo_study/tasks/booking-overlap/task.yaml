schema: economics-task/v1
id: booking-overlap
title: Back-to-back bookings clash
fixture: ./fixture # the workspace starts as a copy of this
sessions:
  - text: >-
      A room that is booked until 11 cannot be booked from 11. Back-to-back meetings should be allowed. Fix the
      bug in bookings.py, and leave the tests as they are.
verify: python3 -B -m unittest discover -s tests -q
acceptance: ./hidden # laid into tests/ after the agent has finished
reference: ./reference.patch # proves that the task can be solved
