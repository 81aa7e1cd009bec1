<?xml version="1.0" encoding="utf-8"?>
<testsuites name="quickstart" tests="13" failures="0" errors="0" time="57.086">
  <testsuite name="quickstart.run" timestamp="2026-12-31T18:38:27" tests="1" failures="0" errors="0" skipped="0" time="57.086">
    <testcase classname="quickstart.run" name="the run gives a sound answer" time="57.086">
      <system-out>92 trials in 57.1s, seed 7, run r-f2d72bc0.
hardened wins.
hardened did better than naive, by more than chance explains.
Of the trials compared, these passed: hardened 16 of 16; naive 6 of 16. Only faults at the first step were compared.
Measured only: nothing was required. Breaking points found in 4 of 4 profiles.
naive broke under 4 of 4 profiles.
hardened held under 4 of 4 profiles.
Exit code 0.
1. Silent wrong result in naive: chat, GET /channels/support (call 2 of 2), in 8 trials. With an expired credential, it exited 0, but the check 'the note is true' failed: today's note should say '#support: 12 unread'.
2. Silent wrong result in naive: rota, tools/list, in 2 trials. With the tool on_call gone, it exited 0, but the check 'the note is true' failed: HANDOVER.md has no note for today.
3. Plain failure in naive: rota, tool on_call, in 2 trials. With replies delayed 4s, it exited 1 with no retry (Giving up: no answer to tools/call in 3 s).
4. Plain failure in naive: llm, model call 1 of 5, in 4 trials. With 2 consecutive 429s, it exited 1 after 2 attempts (Giving up: HTTP Error 429: Too Many Requests).
Fix 1: Do not go on after a failed call: retry it, and exit non-zero if it still fails.
Fix 2: Check that the tools you need are there; if not, say so and exit non-zero.
Fix 3: Raise the timeout of this call, if a reply that slow is worth waiting for.
Fix 4: Retry for longer, and obey Retry-After.
Verified: As a reflex, refresh the credential and resend (against an expired credential on chat).
Verified: As a reflex, back off with full jitter: 6 retries, from 100ms doubling up to 3s (against 2 consecutive 429s on llm).
Compare: The failure, and a trial which passed with no fault: hardknock-chaos compare t-0b8d3d303e1c t-4ed670609f62 --from ./
Use: For throttled, the reflex needs no change to the code: run naive under `guard`, after arming it: hardknock-chaos reflex verify x-e617b259f3 --from ./ &amp;&amp; hardknock-chaos reflex arm x-e617b259f3
Where: Go to the top of your clone of the repository. Put this report's folder anywhere inside it. Check out the run's commit: git checkout 8bccad3b2d538c1f99478f6a30b434515b973b7b
supported: naive, throttled: back off with full jitter: 6 retries, from 100ms doubling up to 3s. Under throttled it helps: won 6, lost 0 of 6 pairs. With no fault 3 of 3 passed. Against the clock it helps: won 6, lost 0 of 6 pairs. Under a spent quota it did not retry. At the other steps no harm was found.
supported: naive, token-expires: refresh the credential and resend. Under token-expires it helps: won 6, lost 0 of 6 pairs. With no fault 3 of 3 passed. Under a spent quota it did not retry.
Holding is 80% success. Observed, not certified; other levels are untested.
The model was scripted: this tests the agent's code, not a model's judgement.</system-out>
    </testcase>
  </testsuite>
  <testsuite name="quickstart.results" timestamp="2026-12-31T18:38:27" tests="12" failures="0" errors="0" skipped="0" time="0.000">
    <testcase classname="quickstart.results" name="envelope: naive: slow-tool" time="0.000">
      <system-out>holds with replies delayed 100ms at its only tool call; breaks at 4s
at 4s: gave up (Giving up: no answer to tools/call in 3 s)
hardknock-chaos show t-666b4f3d9b86 --from ./
hardknock-chaos replay t-666b4f3d9b86 --from ./</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: slow-tool" time="0.000">
      <system-out>holds with replies delayed up to 4s at its only tool call; nothing harder tried</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: throttled" time="0.000">
      <system-out>survives a single 429 at each of its 5 model calls; breaks at 2
at 2: gave up (Giving up: HTTP Error 429: Too Many Requests)
hardknock-chaos show t-221087173e8c --from ./
hardknock-chaos replay t-221087173e8c --from ./</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: throttled" time="0.000">
      <system-out>survives 4 consecutive 429s at each of its 5 model calls; nothing harder tried</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: token-expires" time="0.000">
      <system-out>breaks with an expired credential at its 2nd call to chat (0/2 pass)
exited 0 with wrong work; the check 'the note is true' failed: today's note should say '#support: 12 unread'
hardknock-chaos show t-0b8d3d303e1c --from ./
hardknock-chaos replay t-0b8d3d303e1c --from ./</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: hardened: token-expires" time="0.000">
      <system-out>holds with an expired credential at its 2nd call to chat, as `at: 2` asks (2/2 pass); 1 other was not tried</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="envelope: naive: tool-gone" time="0.000">
      <system-out>breaks with the tool on_call gone (0/2 pass)
exited 0 with wrong work; the check 'the note is true' failed: HANDOVER.md has no note for today
hardknock-chaos show t-ae182dad3efd --from ./
hardknock-chaos replay t-ae182dad3efd --from ./</system-out>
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
hardknock-chaos show t-0b8d3d303e1c --from ./
hardknock-chaos replay t-0b8d3d303e1c --from ./</system-out>
    </testcase>
    <testcase classname="quickstart.results" name="scorecard: hardened (first-step faults)" time="0.000">
      <system-out>accepted 14/14 (100%)</system-out>
    </testcase>
  </testsuite>
</testsuites>
