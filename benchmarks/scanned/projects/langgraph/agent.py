"""Answers a customer's question about an order."""

import os
import sys

import requests
from dotenv import load_dotenv
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

load_dotenv()


def get_order(order: int) -> str:
    """Look up an order."""
    headers = {"Authorization": f"Bearer {os.environ['SHOP_TOKEN']}"}
    response = requests.get(f"{os.environ['SHOP_URL']}/orders/{order}", headers=headers, timeout=10)
    response.raise_for_status()
    return response.text


model = ChatOpenAI(model="gpt-4o-mini").bind_tools([get_order])
graph = StateGraph(MessagesState)
graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", ToolNode([get_order]))
graph.add_edge(START, "model")
graph.add_conditional_edges("model", tools_condition)
graph.add_edge("tools", "model")
print(graph.compile().invoke({"messages": [("user", sys.argv[1])]})["messages"][-1].text)
