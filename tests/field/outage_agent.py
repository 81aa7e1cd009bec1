"""Asks a model two questions. It retries only a refused connection, for as many seconds as it is told."""

import http.client
import os
import sys
import time
from urllib.parse import urlsplit

url, patience = urlsplit(os.environ["HK_LLM_URL"]), float(sys.argv[1])
connection = http.client.HTTPConnection(url.hostname, url.port)  # kept alive, and with a blocking connect
for question in ("one", "two"):
    deadline = time.time() + patience
    while True:
        try:
            body = f'{{"model": "m", "messages": [{{"role": "user", "content": "{question}"}}]}}'
            connection.request("POST", "/v1/chat/completions", body, {"content-type": "application/json"})
            connection.getresponse().read()
            break
        except ConnectionRefusedError:
            if time.time() >= deadline:
                raise
            connection.close()
            time.sleep(patience / 10)
