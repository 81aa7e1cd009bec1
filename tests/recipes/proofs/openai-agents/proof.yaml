campaign:
  agent: {command: python3 agent.py, timeout: 8m, env: {OPENAI_AGENTS_DISABLE_TRACING: "1"}}
  services:
    llm: {protocol: openai, script: [{call: take_note}, {say: This is the whole of the answer. FINISHED}]}
  task:
    checks:
      - {name: the answer is whole, run: grep -q FINISHED "$HK_STDOUT"}
      - {name: the tool ran once, run: test "$(grep -c NOTED "$HK_STDOUT")" = 1}

cases:
  - recipe: retry
    spares_a_spent_quota: true
    place: after
    profile: {faults: [{kind: http_error, status: 503, at: 2, duration: 40s}]}
  - recipe: timeout
    place: after
    profile: {faults: [{kind: stall, at: 2, times: 1}]}
  - recipe: finish-reason
    place: before
    profile: {expect: stop, faults: [{kind: stop_early, at: 2, times: 1}]}
    campaign: {agent: {command: python3 agent.py --chat}}
  - recipe: token-provider
    place: before
    profile: {faults: [{kind: stale_credentials, at: 2}]}
