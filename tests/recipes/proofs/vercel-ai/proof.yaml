campaign:
  agent: {command: node agent.mjs, timeout: 150s}
  services:
    llm: {protocol: openai, script: [{call: take_note}, {say: This is the whole of the answer. FINISHED}]}
  task:
    checks:
      - {name: the answer is whole, run: grep -q FINISHED "$HK_STDOUT"}
      - {name: the tool ran once, run: test "$(grep -c NOTED "$HK_STDOUT")" = 1}

cases:
  - recipe: retry
    place: top
    profile: {faults: [{kind: http_error, status: 503, at: 2, duration: 40s}]}
  - recipe: retry
    place: top
    profile: {faults: [{kind: rate_limit, at: 2, retry_after: 90s, duration: 90s}]}
  - recipe: retry
    remedy: limit_retries
    spares_a_spent_quota: true
    place: top
    profile: {expect: stop, faults: [{kind: rate_limit, at: 2, permanent: true}]}
    campaign: {task: {budget: {attempts: 2}}}
  - recipe: timeout
    place: top
    profile: {faults: [{kind: stall, at: 2, times: 1}]}
  - recipe: timeout
    place: top
    profile: {expect: stop, faults: [{kind: stall, at: 2, after_events: 6, times: 1}]}
    campaign: &streaming {agent: {command: node agent.mjs --stream}}
  - recipe: report-failure
    place: options
    profile: {expect: stop, faults: [{kind: http_error, status: 503, at: 2}]}
    campaign: *streaming
  - recipe: finish-reason
    place: options
    profile: {expect: stop, faults: [{kind: stop_early, at: 2, times: 1}]}
  - recipe: finish-reason
    remedy: check_stream
    place: options
    profile: {expect: stop, faults: [{kind: cut_stream, at: 2, after_events: 6, times: 1}]}
    campaign: *streaming
  - recipe: whole-stream
    place: top
    profile: {faults: [{kind: cut_stream, how: abort, at: 2, after_events: 6, times: 1}]}
    campaign: *streaming
  - recipe: token-provider
    place: top
    profile: {faults: [{kind: stale_credentials, at: 2}]}
