id: b3
sessions:
- text: 'b3

    '
schema: economics-task/v1
fixture: fixture
verify: for test in tests/*.sh; do sh "$test" || exit 1; done
acceptance: hidden
reference: fix.patch
