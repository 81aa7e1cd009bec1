<?xml version="1.0" encoding="utf-8"?>
<testsuites name="quickstart" tests="13" failures="0" errors="0" skipped="0" time="29.197">
  <testsuite name="quickstart.run" timestamp="2026-12-25T11:10:21" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="quickstart.run" name="the run gives a sound answer">
      <system-out>86 trials in 29.2s, seed 7, run r-38fab91a.</system-out>
    </testcase>
  </testsuite>
  <testsuite name="quickstart.results" timestamp="2026-12-25T11:10:21" tests="12" failures="0" errors="0" skipped="0">
    <testcase classname="quickstart.results" name="scorecard: naive (no faults)">
      <system-out>accepted 2/2 (100%)</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="scorecard: hardened (no faults)">
      <system-out>accepted 2/2 (100%)</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="scorecard: naive (with faults)">
      <system-out>accepted 4/14 (29%)
hardknock-chaos show t-8a6c1b07be0b
hardknock-chaos replay t-8a6c1b07be0b</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="scorecard: hardened (with faults)">
      <system-out>accepted 14/14 (100%)</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: slow-tool">
      <system-out>holds with replies delayed 100ms; breaks at 4s. at 4s: gave up
hardknock-chaos show t-e1e3d4a50ff2
hardknock-chaos replay t-e1e3d4a50ff2</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: slow-tool">
      <system-out>holds with replies delayed up to 4s; nothing harder tried</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: throttled">
      <system-out>survives a single 429; breaks at 2. at 2: gave up
hardknock-chaos show t-655b4a12639b
hardknock-chaos replay t-655b4a12639b</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: throttled">
      <system-out>survives 4 consecutive 429s; nothing harder tried</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: token-expires">
      <system-out>breaks with an expired credential from step 2 (0/2 pass). exited 0 with wrong work
hardknock-chaos show t-25e78a21c175
hardknock-chaos replay t-25e78a21c175</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: token-expires">
      <system-out>holds with an expired credential from step 2 (2/2 pass)</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: tool-gone">
      <system-out>breaks with the tool on_call gone (0/2 pass). exited 0 with wrong work
hardknock-chaos show t-8a6c1b07be0b
hardknock-chaos replay t-8a6c1b07be0b</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: tool-gone">
      <system-out>holds with the tool on_call gone (2/2 pass)</system-out>
    </testcase>
  </testsuite>
</testsuites>
