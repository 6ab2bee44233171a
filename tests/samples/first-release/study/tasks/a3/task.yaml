id: a3
sessions:
- text: 'a3

    '
schema: economics-task/v1
fixture: fixture
verify: for test in tests/*.sh; do sh "$test" || exit 1; done
acceptance: hidden
reference: fix.patch
