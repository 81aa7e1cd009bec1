agent: {command: '"$HK_PYTHON" -S "$HK_CAMPAIGN_DIR/agent.py"'}
services:
  llm: {url: "${MODEL_URL}", protocol: anthropic, replay: all, cassette: cassette.json}
task: {checks: [test -f done], degraded_after: 1m}
controls: 1
