campaign:
  agent: {command: python3 agent.py}
  services:
    llm: {protocol: bedrock, script: [{say: This is the whole of the answer. FINISHED}]}
  task:
    checks: [{name: the answer is whole, run: grep -q FINISHED "$HK_STDOUT"}]

cases:
  - recipe: retry
    place: client
    profile: {faults: [{kind: http_error, status: 503, at: 1, duration: 40s}]}
  - recipe: retry
    place: client
    profile: {faults: [{kind: rate_limit, at: 1, retry_after: 90s, duration: 90s}]}
  - recipe: retry
    remedy: limit_retries
    place: client
    campaign: {agent: {env: {AWS_MAX_ATTEMPTS: "1000"}, timeout: 1m}}
    profile: {expect: stop, faults: [{kind: rate_limit, permanent: true, at: 1}]}
  - recipe: timeout
    place: making
    profile: {faults: [{kind: latency, at: 1, delay: 4m}]}
  - recipe: finish-reason
    place: client
    campaign: {agent: {env: {STREAM: "1"}}}
    profile: {faults: [{kind: stop_early, at: 1, times: 1}]}
  - recipe: whole-stream
    place: client
    campaign: {agent: {env: {STREAM: "1"}}}
    profile: {faults: [{kind: cut_stream, at: 1, after_events: 3, times: 3}]}
  - recipe: token-provider
    place: client
    profile: {faults: [{kind: stale_credentials, at: 1}]}
