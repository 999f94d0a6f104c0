<?xml version="1.0" encoding="utf-8"?>
<testsuites name="mulligan" tests="8" failures="0" errors="4" skipped="0" time="0.934">
  <testsuite name="mulligan.demo.agents:fixed" tests="4" failures="0" errors="0" skipped="0" time="0.524">
    <testcase classname="mulligan.demo.agents:fixed" name="fair-fee-stays" time="0.022">
      <system-out>trial 1, pass</system-out>
    </testcase>
    <testcase classname="mulligan.demo.agents:fixed" name="late-fee-returned" time="0.500">
      <system-out>trial 1, pass</system-out>
    </testcase>
    <testcase classname="mulligan.demo.agents:fixed" name="duplicate-returned" time="0.002">
      <system-out>trial 1, pass</system-out>
    </testcase>
    <testcase classname="mulligan.demo.agents:fixed" name="(the gate)" time="0.000">
      <system-out>mulligan.demo.agents:fixed against the baseline's mulligan.demo.agents:fixed in good.
Pass rate 100% to 100% on 3 tasks: +0.0 points (95% interval -55.5 to +55.5), p = 1.</system-out>
    </testcase>
  </testsuite>
  <testsuite name="mulligan.demo.agents:over_corrected" tests="4" failures="0" errors="4" skipped="0" time="0.410">
    <testcase classname="mulligan.demo.agents:over_corrected" name="fair-fee-stays" time="0.013">
      <error message="Undecided: 1/1 to 0/1 passed; 18 more failures would show a regression; a run against the baseline reruns it.">trial 1, fail: calls-create-task: create_task was not called</error>
    </testcase>
    <testcase classname="mulligan.demo.agents:over_corrected" name="late-fee-returned" time="0.389">
      <error message="Undecided: 1/1 to 0/1 passed; 18 more failures would show a regression; a run against the baseline reruns it.">trial 1, fail: calls-create-task: create_task was not called</error>
    </testcase>
    <testcase classname="mulligan.demo.agents:over_corrected" name="duplicate-returned" time="0.008">
      <error message="Undecided: 1/1 to 0/1 passed; 18 more failures would show a regression; a run against the baseline reruns it.">trial 1, fail: calls-create-task: create_task was not called</error>
    </testcase>
    <testcase classname="mulligan.demo.agents:over_corrected" name="(the gate)" time="0.000">
      <error message="The gate cannot decide: inconclusive (3 suspect tasks undecided).">mulligan.demo.agents:over_corrected against the baseline's mulligan.demo.agents:fixed in good.
Pass rate 100% to 0% on 3 tasks: -100.0 points (95% interval -100.0 to +22.4), p = 0.25.
Undecided: fair-fee-stays, 1/1 to 0/1 passed (p = 0.5, threshold 0.05); 18 more failures would show a regression; a run against the baseline reruns it.
Undecided: late-fee-returned, 1/1 to 0/1 passed (p = 0.5, threshold 0.05); 18 more failures would show a regression; a run against the baseline reruns it.
Undecided: duplicate-returned, 1/1 to 0/1 passed (p = 0.5, threshold 0.05); 18 more failures would show a regression; a run against the baseline reruns it.</error>
    </testcase>
  </testsuite>
</testsuites>
