"""Keeps a node of a tree in each step, each time at another depth of recursion."""

import time

import torch

nodes = []


def visit(depth):
    if depth > 0:
        return visit(depth - 1)
    nodes.append(torch.zeros(1 << 20, device="cuda"))  # blame: blocks


state = torch.ones(1024, 1024, device="cuda")
for step in range(60):
    state = (state @ state).tanh()
    visit(step)
    time.sleep(0.01)
