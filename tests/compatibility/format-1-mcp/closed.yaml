name: closed
agent:
  command: '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/agent.py" "$HK_BANK_URL/mcp" pay_later,get_rate,pay_later > said.txt'
  timeout: 60s
services:
  bank: {url: "${BANK_URL}", protocol: mcp, replay: all, cassette: closed.json}
task:
  checks: ["grep -qx 'paid 5% in Oslo paid ' said.txt"]
controls: 1
