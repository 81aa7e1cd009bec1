campaign:
  agent: {command: python3 agent.py, timeout: 4m}
  services:
    llm: {protocol: openai, script: [{say: This is the whole of the answer. FINISHED}]}
  task:
    checks: [{name: the answer is whole, run: grep -q FINISHED "$HK_STDOUT"}]

cases:
  - recipe: retry
    spares_a_spent_quota: true
    place: client
    profile: {faults: [{kind: http_error, status: 503, duration: 40s, at: 1}]}
  - recipe: timeout
    place: client
    profile: {faults: [{kind: stall, times: 1, at: 1}]}
  - recipe: finish-reason
    place: reply
    profile: {expect: stop, faults: [{kind: stop_early, times: 1, reason: refusal, at: 1}]}
  - recipe: stop
    place: except
    profile: {expect: stop, faults: [{kind: rate_limit, permanent: true, at: 1}]}
