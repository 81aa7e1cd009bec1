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
  - recipe: raise-for-status
    remedy: stop_for_good
    place: reply
    profile: {expect: stop, faults: [{kind: rate_limit, permanent: true, at: 1}]}
  - recipe: raise-for-status
    place: reply
    profile: {expect: stop, faults: [{kind: http_error, status: 503, at: 1}]}
  - recipe: timeout
    place: client
    campaign: {agent: {timeout: 5m}}
    profile: {expect: stop, faults: [{kind: stall, at: 1}]}
  - recipe: finish-reason
    place: client
    profile: {faults: [{kind: stop_early, at: 1, times: 1}]}
  - recipe: whole-stream
    place: client
    campaign: {agent: {env: {STREAM: "1"}}}
    profile: {faults: [{kind: cut_stream, at: 1, after_events: 3, times: 3}]}
  - recipe: token-provider
    place: client
    profile: {faults: [{kind: stale_credentials, at: 1}]}
  - recipe: idempotency-key
    file: refund.py
    place: before
    campaign: &shop
      agent: {command: ATTEMPTS=3 python3 refund.py}
      services: {shop: {start: 'python3 "$HK_CAMPAIGN_DIR/workspace/shop.py"'}}
      task: {checks: [{name: one refund, run: test "$(cat "$HK_TRIAL_DIR/refunds")" = refund}]}
    profile: &lost {faults: [{kind: lost_reply, service: shop, at: 1, times: 1}]}
  - recipe: keyed-write
    file: refund.py
    place: write
    campaign: {<<: *shop, agent: {command: ATTEMPTS=3 KEYS=1 python3 refund.py}}
    profile: *lost
  - recipe: retry
    file: refund.py
    place: client
    campaign: *shop
    profile: {faults: [{kind: rate_limit, service: shop, at: 1, retry_after: 90s, retry_after_as: date, duration: 90s}]}
  - recipe: keyed-write
    remedy: retry
    file: refund.py
    place: write
    campaign: {<<: *shop, agent: {command: python3 refund.py}}
    profile: *lost
