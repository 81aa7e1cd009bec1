campaign:
  agent: {command: python3 agent.py}
  services:
    llm: {protocol: openai, script: [{say: This is the whole of the answer. FINISHED}]}
  task:
    checks: [{name: the answer is whole, run: grep -q FINISHED "$HK_STDOUT"}]

cases:
  - recipe: retry
    place: client
    profile: {faults: [{kind: http_error, status: 503, at: 1, duration: 40s}]}
