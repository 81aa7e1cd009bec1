seed: 3
workspace: agent
agent: {command: sh agent.sh}
services:
  llm: {protocol: openai, script: [{say: Paris.}]}
tasks:
  easy: {checks: [test -f answer], degraded_after: 1m}
  hard: {checks: [test -s answer], degraded_after: 1m}
profiles:
  slow:
    faults: [{kind: latency, delay: 10ms}]
  throttled:
    faults: [{kind: rate_limit, times: 1}]
controls: 1
repeats: 2
