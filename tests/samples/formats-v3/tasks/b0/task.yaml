id: b0
sessions:
- text: 'b0

    '
schema: economics-task/v1
fixture: fixture
verify: sh tests/hidden.sh 2>/dev/null; code=$?; [ $code = 0 ] && r="" || r="<failure/>";
  echo "<testsuite><testcase classname=\"hidden\" name=\"answer\">$r</testcase></testsuite>"
  > "$TWOARM_RESULTS/r.xml"; exit $code
acceptance: hidden
reference: fix.patch
