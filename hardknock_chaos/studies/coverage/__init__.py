"""Making a claim cover every step of the agent. See "Every step" in docs/reference/certification.md.

steps    reads the agent's steps out of histories, and numbers them
placing  moves a fault to those steps; it defines rung and site
trials   tries the faults there, and finds the weakest step
summary  counts the steps that a claim covers
"""
