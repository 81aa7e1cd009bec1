<?xml version="1.0" encoding="utf-8"?>
<testsuites name="quickstart" tests="13" failures="0" errors="0" skipped="0" time="22.927">
  <testsuite name="quickstart.run" timestamp="2026-12-25T19:21:38" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="quickstart.run" name="the run gives a sound answer">
      <system-out>86 trials in 22.9s, seed 7, run r-0d79e8bf.</system-out>
    </testcase>
  </testsuite>
  <testsuite name="quickstart.results" timestamp="2026-12-25T19:21:38" tests="12" failures="0" errors="0" skipped="0">
    <testcase classname="quickstart.results" name="scorecard: naive (no faults)">
      <system-out>accepted 2/2 (100%)</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="scorecard: hardened (no faults)">
      <system-out>accepted 2/2 (100%)</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="scorecard: naive (with faults)">
      <system-out>accepted 4/14 (29%)
hardknock-chaos show t-01f646a7c9e3
hardknock-chaos replay t-01f646a7c9e3</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="scorecard: hardened (with faults)">
      <system-out>accepted 14/14 (100%)</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: slow-tool">
      <system-out>holds with replies delayed 100ms; breaks at 4s. at 4s: gave up
hardknock-chaos show t-d2f8b045c659
hardknock-chaos replay t-d2f8b045c659</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: slow-tool">
      <system-out>holds with replies delayed up to 4s; nothing harder tried</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: throttled">
      <system-out>survives a single 429; breaks at 2. at 2: gave up
hardknock-chaos show t-2dd0840c39fa
hardknock-chaos replay t-2dd0840c39fa</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: throttled">
      <system-out>survives 4 consecutive 429s; nothing harder tried</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: token-expires">
      <system-out>breaks with an expired credential from step 2 (0/2 pass). exited 0 with wrong work
hardknock-chaos show t-84f9e8cfc1aa
hardknock-chaos replay t-84f9e8cfc1aa</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: token-expires">
      <system-out>holds with an expired credential from step 2 (2/2 pass)</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: tool-gone">
      <system-out>breaks with the tool on_call gone (0/2 pass). exited 0 with wrong work
hardknock-chaos show t-01f646a7c9e3
hardknock-chaos replay t-01f646a7c9e3</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: tool-gone">
      <system-out>holds with the tool on_call gone (2/2 pass)</system-out>
    </testcase>
  </testsuite>
</testsuites>
