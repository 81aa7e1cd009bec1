"""Asks a model on Bedrock one question with boto3, and prints the answer."""

import os
import uuid

import boto3


def fetch_keys():
    return uuid.uuid4().hex, uuid.uuid4().hex, uuid.uuid4().hex


# <making>
client = boto3.client("bedrock-runtime")
# </making>
# <client>
# </client>
messages = [{"role": "user", "content": [{"text": "Say something."}]}]
request = {"modelId": "us.amazon.nova-lite-v1:0", "messages": messages}
if os.environ.get("STREAM"):
    events = client.converse_stream(**request)["stream"]
    print(
        "".join(each["contentBlockDelta"]["delta"]["text"] for each in events if "contentBlockDelta" in each)
    )
else:
    print(client.converse(**request)["output"]["message"]["content"][0]["text"])
