"""Runs a model in a mode of torch.compile, or as a "graph", and prints how far it is from the eager result."""

import json
import sys

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(512, 2048), torch.nn.GELU(), torch.nn.Linear(2048, 512)).cuda()
batch = torch.randn(256, 512, device="cuda")
expected = model(batch).detach()

if sys.argv[1] == "graph":
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = model(batch)
else:
    compiled = torch.compile(model, mode=sys.argv[1])

for _ in range(6):
    with torch.cuda.nvtx.range("step"):
        if sys.argv[1] == "graph":
            graph.replay()
        else:
            model.zero_grad()
            output = compiled(batch)
            output.square().mean().backward()
    error = float((output.detach() - expected).abs().max())
print(json.dumps({"error": error, "allocated": torch.cuda.max_memory_allocated()}))
