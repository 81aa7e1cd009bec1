<?xml version="1.0" encoding="utf-8"?>
<testsuites name="quickstart" tests="13" failures="0" errors="0" time="44.562">
  <testsuite name="quickstart.run" timestamp="2026-12-31T14:57:21" tests="1" failures="0" errors="0" skipped="0" time="44.562">
    <testcase classname="quickstart.run" name="the run gives a sound answer" time="44.562">
      <system-out>92 trials in 44.6s, seed 7, run r-016a4763.
Breaking points found in 4 of 4 profiles.
naive broke under 4 of 4 profiles.
hardened held under 4 of 4 profiles.
Exit code 0: nothing was required, so failures are results.
supported: naive, throttled: back off with full jitter: 6 retries, from 100ms doubling up to 3s. Under throttled it helps: won 6, lost 0 of 6 pairs. With no fault 3 of 3 passed. Against the clock it helps: won 6, lost 0 of 6 pairs. Under a spent quota it did not retry. At the other steps no harm was found.
supported: naive, token-expires: refresh the credential and resend. Under token-expires it helps: won 6, lost 0 of 6 pairs. With no fault 3 of 3 passed. Under a spent quota it did not retry.
Holding is 80% success. Observed, not certified; other levels are untested.
The model was scripted: this tests the agent's code, not a model's judgement.</system-out>
    </testcase>
  </testsuite>
  <testsuite name="quickstart.results" timestamp="2026-12-31T14:57:21" tests="12" failures="0" errors="0" skipped="0" time="0.000">
    <testcase classname="quickstart.results" name="envelope: naive: slow-tool" time="0.000">
      <system-out>holds with replies delayed 100ms at its only tool call; breaks at 4s
at 4s: gave up
hardknock-chaos show t-3d6d68151500
hardknock-chaos replay t-3d6d68151500</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: slow-tool" time="0.000">
      <system-out>holds with replies delayed up to 4s at its only tool call; nothing harder tried</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: throttled" time="0.000">
      <system-out>survives a single 429 at each of its 5 model calls; breaks at 2
at 2: gave up
hardknock-chaos show t-f0737740e90e
hardknock-chaos replay t-f0737740e90e</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: throttled" time="0.000">
      <system-out>survives 4 consecutive 429s at each of its 5 model calls; nothing harder tried</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: token-expires" time="0.000">
      <system-out>breaks with an expired credential at its 2nd call to chat (0/2 pass)
exited 0 with wrong work
hardknock-chaos show t-b0fb5388abda
hardknock-chaos replay t-b0fb5388abda</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: token-expires" time="0.000">
      <system-out>holds with an expired credential at its 2nd call to chat, as `at: 2` asks (2/2 pass); 1 other was not tried</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: tool-gone" time="0.000">
      <system-out>breaks with the tool on_call gone (0/2 pass)
exited 0 with wrong work
hardknock-chaos show t-eb799f619cb2
hardknock-chaos replay t-eb799f619cb2</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: tool-gone" time="0.000">
      <system-out>holds with the tool on_call gone (2/2 pass)</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="scorecard: naive (no faults)" time="0.000">
      <system-out>accepted 2/2 (100%)</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="scorecard: hardened (no faults)" time="0.000">
      <system-out>accepted 2/2 (100%)</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="scorecard: naive (first-step faults)" time="0.000">
      <system-out>accepted 4/14 (29%)
hardknock-chaos show t-b0fb5388abda
hardknock-chaos replay t-b0fb5388abda</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="scorecard: hardened (first-step faults)" time="0.000">
      <system-out>accepted 14/14 (100%)</system-out>
    </testcase>
  </testsuite>
</testsuites>
