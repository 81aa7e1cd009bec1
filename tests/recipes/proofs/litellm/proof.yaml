campaign:
  agent:
    command: python3 agent.py openai/gpt-4o-mini
    timeout: 8m
    env:  # Otherwise LiteLLM downloads each of these.
      LITELLM_LOCAL_MODEL_COST_MAP: "True"
      LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS: "True"
      LITELLM_LOCAL_AUTOROUTER_PRESETS: "True"
      LITELLM_LOCAL_BLOG_POSTS: "True"
      LITELLM_LOCAL_POLICY_TEMPLATES: "True"
  services:
    llm: {protocol: openai, script: &script [{say: This is the whole of the answer. FINISHED}]}
  task:
    checks: [{name: the answer is whole, run: grep -q FINISHED "$HK_STDOUT"}]

cases:
  - recipe: retry
    place: top
    profile: {faults: [{kind: http_error, status: 503, at: 1, duration: 40s}]}
  - recipe: retry
    remedy: limit_retries
    spares_a_spent_quota: true
    place: top
    profile: {expect: stop, faults: [{kind: rate_limit, at: 1, permanent: true}]}
    campaign: {task: {budget: {attempts: 2}}}
  - recipe: timeout
    place: arguments
    profile: {faults: [{kind: stall, at: 1, times: 1}]}
  - recipe: finish-reason
    place: top
    profile: {faults: [{kind: stop_early, at: 1, times: 1}]}
  - recipe: whole-stream
    place: top
    profile: {faults: [{kind: cut_stream, at: 1, after_events: 4, times: 1}]}
    campaign: &streaming
      agent: {command: python3 agent.py anthropic/claude-sonnet-4-5 --stream}
      services: {llm: {protocol: anthropic, script: *script}}
  - recipe: token-provider
    place: top
    profile: {faults: [{kind: stale_credentials, at: 1}]}
  - recipe: whole-stream
    remedy: check_finish_reason
    place: top
    campaign: *streaming
    profile: {expect: stop, faults: [{kind: stop_early, times: 1, at: 1}]}
