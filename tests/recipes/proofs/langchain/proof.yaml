campaign:
  agent: {command: python3 agent.py, timeout: 8m, env: {LANGSMITH_TRACING: "false"}}
  services:
    llm: {protocol: openai, script: [{call: take_note}, {say: This is the whole of the answer. FINISHED}]}
  task:
    checks:
      - {name: the answer is whole, run: grep -q FINISHED "$HK_STDOUT"}
      - {name: the tool ran once, run: test "$(grep -c NOTED "$HK_STDOUT")" = 1}

cases:
  - recipe: retry
    place: before
    profile: {faults: [{kind: rate_limit, at: 2, times: 5}]}
  - recipe: retry
    remedy: limit_retries
    spares_a_spent_quota: true
    place: before
    profile: {expect: stop, faults: [{kind: rate_limit, at: 2, permanent: true}]}
    campaign: {agent: {command: python3 agent.py --async}, task: {budget: {attempts: 2}}}
  - recipe: timeout
    place: arguments
    profile: {faults: [{kind: stall, at: 2, times: 1}]}
  - recipe: finish-reason
    place: before
    profile: {expect: stop, faults: [{kind: stop_early, at: 2, times: 1}]}
  - recipe: whole-stream
    place: arguments
    profile: {expect: stop, faults: [{kind: cut_stream, at: 2, after_events: 3, times: 1}]}
    campaign: {agent: {command: python3 agent.py --stream}}
  - recipe: token-provider
    place: before
    profile: {faults: [{kind: stale_credentials, at: 2}]}
