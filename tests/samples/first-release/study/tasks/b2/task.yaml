id: b2
sessions:
- text: 'b2

    '
schema: economics-task/v1
fixture: fixture
verify: for test in tests/*.sh; do sh "$test" || exit 1; done
acceptance: hidden
reference: fix.patch
