"""Refunds an order with requests. It tries $ATTEMPTS times, and with $KEYS each try has a new key."""

import contextlib
import os
import uuid

import requests

session = requests.Session()
# <client>
# </client>
url, body, headers = f"{os.environ['HK_SHOP_URL']}/refunds", {"order": 7}, {}
# <before>
# </before>
# <write>
for _ in range(int(os.environ.get("ATTEMPTS", "1"))):
    key = {"Idempotency-Key": str(uuid.uuid4())} if os.environ.get("KEYS") else {}
    with contextlib.suppress(requests.ConnectionError):
        response = session.post(url, json=body, headers=headers | key)
        break
else:
    raise SystemExit("No refund was made.")
# </write>
response.raise_for_status()
