name: resumed
agent:
  command: '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/impatient.py" "$HK_BANK_URL/mcp" > said.txt'
  timeout: 60s
services:
  bank: {start: '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/bank.py"', protocol: mcp, replay: all, cassette: resumed.json}
task:
  checks: ["grep -qx 'ADA BOB ' said.txt"]
controls: 1
