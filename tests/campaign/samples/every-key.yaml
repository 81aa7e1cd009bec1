version: 1
name: café audit
seed: 7
workspace:
  path: .
  ref: main
  cwd: src
  setup: make deps
  keep: [node_modules]
  own_repository: true
agents:
  naïve:
    command: ["${HK_PYTHON}", agent.py, "${HK_PROMPT}"]
    start: serve --port "$HK_PORT"
    env:
      PORT: "8080"
      DEBUG: "no"
    pass_env: [PATH]
    env_file: /dev/null
    files: [fix.patch]
    version: agent --version
    mcp_config: [mcp.json]
    home_files:
      .config/agent.toml: 'api = "${HK_API_URL}"'
    timeout: 2m
tasks:
  audit:
    prompt: Audit every channel.
    decision: Ship the new client
    cohort: Free plan
    checks:
      - name: graded
        run: grade
        timeout: 30s
        always: true
      - contains: [done, 7]
      - like_control: true
    env:
      STRICT: "1"
    pass_env: [PATH]
    files: [fix.patch]
    outputs: [dist/]
    hidden: [tests/secret]
    require: true
    fail_on: [duplicate_effect, abandoned_step]
    budget: {cost: 0.25, duration: 90s, attempts: 6}
    forbid:
      - change: tests/**
      - call: {service: api, method: DELETE}
      - twice: {path: /charges}
    mutants:
      empty: touch audit.json
    noop_passes: false
    asks_for_help: need a person
    degraded_after: 1m30s
  chat:
    turns: [Audit a channel., The other one too.]
services:
  api:
    url: http://127.0.0.1:8000/v1
    protocol: http
    intercept: true
    safe_to_repeat:
      - method: PUT
    fallback: spare
    reset: wipe
    auth:
      secret_env: PATH
      refresh: login
    replay: prefix
    cassette: cassette.json
  spare:
    start: serve
    cwd: .
    env:
      MODE: spare
    pass_env: [PATH]
    files: [fix.patch]
    ready_timeout: 10s
  模型:
    script:
      - call: search
        arguments: {limit: 3, exact: true}
      - calls: [{call: search}, {call: read, arguments: {path: a}}]
      - {when: ^Classify, then: [{say: refund}]}
      - say: Done.
    on_tool_error: retry
  tools:
    stdio: tools
  git:
    program: git
  redis:
    tcp: 127.0.0.1:6379
profiles:
  throttled:
    repeats: 2
    expect: recover
    require: all
    faults:
      - kind: rate_limit
        service: api
        probability: 0.5
        retry_after: 500ms
        times:
          sweep: [1, 2]
  slow:
    faults:
      - kind: latency
        service: tools
        match: {tool: search}
        delay:
          search: {from: 100ms, to: 10s, levels: 3, scale: log}
  together:
    combine: true
    faults:
      - kind: network
        service: redis
        toxic: limit_data
        bytes: 1000
      - kind: http_error
        service: spare
        status: 503
        body: html
candidates:
  patient:
    env:
      RETRIES: "8"
    prompt: Audit every channel, and retry.
    patch: fix.patch
    command: agent --patient
prices:
  gpt-4.1:
    input: 2.5
    cached_input: 0.001
    output: 10
controls: 3
repeats: 3
target: 0.8
confidence: 0.95
verify_reflexes: true
isolation: sandbox
clock: skip
limits:
  trials: 1000
  duration: 30m
  cost: 12.5
  concurrency: 4
