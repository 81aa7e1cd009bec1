campaign:
  agent: {command: python3 agent.py}
  services:
    llm: {protocol: gemini, script: [{say: This is the whole of the answer. FINISHED}]}
  task:
    checks: [{name: the answer is whole, run: grep -q FINISHED "$HK_STDOUT"}]

cases:
  - recipe: retry
    place: client
    profile: {faults: [{kind: rate_limit, at: 1, retry_after: 40s, duration: 40s}]}
  - recipe: retry
    remedy: limit_retries
    place: client
    campaign: {agent: {env: {ATTEMPTS: "1000"}, timeout: 1m}}
    profile: {expect: stop, faults: [{kind: rate_limit, permanent: true, at: 1}]}
  - recipe: timeout
    place: client
    campaign: {agent: {timeout: 5m}}
    profile: {expect: stop, faults: [{kind: stall, at: 1, times: 1}]}
  - recipe: finish-reason
    place: client
    profile: {faults: [{kind: stop_early, at: 1, times: 1}]}
  - recipe: whole-stream
    place: client
    campaign: {agent: {env: {STREAM: "1"}}}
    profile: {faults: [{kind: cut_stream, at: 1, after_events: 2, times: 3}]}
  - recipe: token-provider
    place: client
    profile: {faults: [{kind: stale_credentials, at: 1}]}
  - recipe: whole-stream
    remedy: set_a_timeout
    place: client
    campaign: {agent: {env: {STREAM: "1"}, timeout: 5m}}
    profile: {faults: [{kind: stall, after_events: 2, times: 1, at: 1}]}
