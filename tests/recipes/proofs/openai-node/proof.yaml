campaign:
  agent: {command: node agent.mjs chat, timeout: 4m}
  services:
    llm: {protocol: openai, script: [{say: This is the whole of the answer. FINISHED}]}
  task:
    checks: [{name: the answer is whole, run: grep -q FINISHED "$HK_STDOUT"}]

cases:
  - recipe: retry
    spares_a_spent_quota: true
    place: options
    profile: {faults: [{kind: http_error, status: 503, duration: 40s, at: 1}]}
  - recipe: timeout
    place: options
    profile: {faults: [{kind: stall, times: 1, at: 1}]}
  - recipe: finish-reason
    place: reply
    profile: {expect: stop, faults: [{kind: stop_early, times: 1, at: 1}]}
  - recipe: response-status
    place: response
    campaign: {agent: {command: node agent.mjs responses}}
    profile: {expect: stop, faults: [{kind: stop_early, times: 1, reason: refusal, at: 1}]}
  - recipe: stream
    place: stream
    campaign: {agent: {command: node agent.mjs chat-stream}}
    profile: {faults: [{kind: cut_stream, after_events: 5, times: 1, at: 1}]}
  - recipe: stream
    remedy: set_a_timeout
    place: stream
    campaign: {agent: {command: node agent.mjs chat-stream}}
    profile: {faults: [{kind: stall, times: 1, after_events: 5, at: 1}]}
  - recipe: token
    place: token
    profile: {faults: [{kind: stale_credentials, at: 1}]}
  - recipe: stop
    place: catch
    profile: {expect: stop, faults: [{kind: rate_limit, permanent: true, at: 1}]}
  - recipe: stream
    remedy: check_finish_reason
    place: stream
    campaign: {agent: {command: node agent.mjs chat-stream}}
    profile: {expect: stop, faults: [{kind: stop_early, times: 1, at: 1}]}
