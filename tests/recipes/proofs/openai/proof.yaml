campaign:
  agent: {command: python3 agent.py chat, timeout: 4m}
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
    profile: {expect: stop, faults: [{kind: stop_early, times: 1, at: 1}]}
  - recipe: response-status
    place: response
    campaign: {agent: {command: python3 agent.py responses}}
    profile: {expect: stop, faults: [{kind: stop_early, times: 1, reason: refusal, at: 1}]}
  - recipe: stream
    place: client
    campaign: {agent: {command: python3 agent.py chat-stream}}
    profile: {faults: [{kind: cut_stream, after_events: 5, times: 1, at: 1}]}
  - recipe: response-stream
    place: client
    campaign: {agent: {command: python3 agent.py responses-stream}}
    profile: {faults: [{kind: cut_stream, after_events: 5, times: 1, at: 1}]}
  - recipe: token
    place: token
    profile: {faults: [{kind: stale_credentials, at: 1}]}
  - recipe: stop
    place: except
    profile: {expect: stop, faults: [{kind: rate_limit, permanent: true, at: 1}]}
  - recipe: stream
    remedy: check_finish_reason
    place: client
    campaign: {agent: {command: python3 agent.py chat-stream}}
    profile: {expect: stop, faults: [{kind: stop_early, times: 1, at: 1}]}
  - recipe: response-stream
    remedy: check_finish_reason
    place: client
    campaign: {agent: {command: python3 agent.py responses-stream}}
    profile: {expect: stop, faults: [{kind: stop_early, times: 1, at: 1}]}
  - recipe: one-loop
    place: client
    campaign: {agent: {command: python3 agent.py own-loop}, task: {budget: {attempts: 4}}}
    profile: {expect: stop, faults: [{kind: http_error, status: 503, at: 1}]}
  - recipe: retry
    place: client
    campaign: {task: {budget: {attempts: 4}}}
    profile: {faults: [{kind: http_error, status: 503, times: 3, at: 1}]}
  - recipe: timeout
    remedy: wait_longer
    place: client
    campaign: {agent: {command: python3 agent.py impatient}}
    profile: {faults: [{kind: latency, delay: 40s, at: 1}]}
