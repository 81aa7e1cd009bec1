campaign:
  agent: {command: node agent.mjs read, timeout: 4m}
  services:
    llm: {protocol: openai, script: [{say: This is the whole of the answer. FINISHED}]}
    shop: {start: node "$HK_CAMPAIGN_DIR/workspace/shop.mjs"}
  task:
    checks: [{name: the answer is whole, run: grep -q FINISHED "$HK_STDOUT"}]

cases:
  - recipe: retry-model
    spares_a_spent_quota: true
    place: model
    campaign: {agent: {command: node agent.mjs askTheModel}}
    profile: {faults: [{kind: http_error, status: 503, duration: 8s, service: llm, at: 1}]}
  - recipe: retry
    spares_a_spent_quota: true
    place: top
    profile: {faults: [{kind: http_error, status: 503, duration: 8s, service: shop, at: 1}]}
  - recipe: timeout
    place: options
    profile: {expect: stop, faults: [{kind: stall, times: 1, service: shop, at: 1}]}
  - recipe: idempotency-key
    place: key
    campaign: {agent: {command: node agent.mjs refund}, task: {fail_on: [duplicate_effect]}}
    profile: {faults: [{kind: lost_reply, times: 1, service: shop, at: 1}]}
  - recipe: token
    place: token
    campaign: {agent: {command: node agent.mjs askTheModel}}
    profile: {faults: [{kind: stale_credentials, service: llm, at: 1}]}
  - recipe: stop
    place: status
    profile: {expect: stop, faults: [{kind: rate_limit, permanent: true, service: shop, at: 1}]}
