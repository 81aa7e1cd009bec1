<?xml version="1.0" encoding="utf-8"?>
<testsuites name="quickstart" tests="13" failures="0" errors="0" skipped="0" time="51.525">
  <testsuite name="quickstart.run" timestamp="2026-12-31T04:52:47" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="quickstart.run" name="the run gives a sound answer">
      <system-out>92 trials in 51.5s, seed 7, run r-0652c6a8.</system-out>
    </testcase>
  </testsuite>
  <testsuite name="quickstart.results" timestamp="2026-12-31T04:52:47" tests="12" failures="0" errors="0" skipped="0">
    <testcase classname="quickstart.results" name="scorecard: naive (no faults)">
      <system-out>accepted 2/2 (100%)</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="scorecard: hardened (no faults)">
      <system-out>accepted 2/2 (100%)</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="scorecard: naive (first-step faults)">
      <system-out>accepted 4/14 (29%)
hardknock-chaos show t-ac247fca1e16
hardknock-chaos replay t-ac247fca1e16</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="scorecard: hardened (first-step faults)">
      <system-out>accepted 14/14 (100%)</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: slow-tool">
      <system-out>holds with replies delayed 100ms at its only tool call; breaks at 4s. at 4s: gave up
hardknock-chaos show t-88813b4d277e
hardknock-chaos replay t-88813b4d277e</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: slow-tool">
      <system-out>holds with replies delayed up to 4s at its only tool call; nothing harder tried</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: throttled">
      <system-out>survives a single 429 at each of its 5 model calls; breaks at 2. at 2: gave up
hardknock-chaos show t-d9738f4e7f2b
hardknock-chaos replay t-d9738f4e7f2b</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: throttled">
      <system-out>survives 4 consecutive 429s at each of its 5 model calls; nothing harder tried</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: token-expires">
      <system-out>breaks with an expired credential at its 2nd call to chat (0/2 pass). exited 0 with wrong work
hardknock-chaos show t-42b5cf90ecd6
hardknock-chaos replay t-42b5cf90ecd6</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: token-expires">
      <system-out>holds with an expired credential at its 2nd call to chat, as `at: 2` asks (2/2 pass); 1 other was not tried</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: tool-gone">
      <system-out>breaks with the tool on_call gone (0/2 pass). exited 0 with wrong work
hardknock-chaos show t-ac247fca1e16
hardknock-chaos replay t-ac247fca1e16</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: tool-gone">
      <system-out>holds with the tool on_call gone (2/2 pass)</system-out>
    </testcase>
  </testsuite>
</testsuites>
