# Two agents write to a real Redis through Toxiproxy. It needs toxiproxy-server on PATH, and redis-py:
#
#   pip install redis
#   redis-server --bind 127.0.0.1 --port 6390 --save '' &
#   REDIS_ADDRESS=127.0.0.1:6390 hardknock-chaos run campaigns/redis.yaml

name: redis
seed: 7
controls: 1
repeats: 1

agents:
  naive:
    command: '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/../fixtures/redis/agent.py" naive'
  hardened:
    command: '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/../fixtures/redis/agent.py" hardened'

services:
  redis: {tcp: "${REDIS_ADDRESS}"}

task:
  prompt: Record five orders.
  checks:
    - name: all five orders are recorded
      run: '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/../fixtures/redis/grade.py"'
  degraded_after: 1m

profiles:
  slow-network:
    faults: [{kind: network, toxic: latency, latency: 50ms}]
  resets:
    faults: [{kind: network, toxic: reset_peer, times: {sweep: [1, 2]}}]
