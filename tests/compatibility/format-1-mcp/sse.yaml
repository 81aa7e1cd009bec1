name: sse
agent:
  command: '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/agent.py" "$HK_BANK_URL/sse" pay,count,get_rate get_rate,pay > said.txt'
  timeout: 60s
services:
  bank: {url: "${BANK_URL}", protocol: mcp, replay: all, cassette: sse.json}
task:
  checks: ["grep -qx 'paid 1 2 3 counted 5% in Oslo 5% in Oslo paid ' said.txt"]
controls: 1
