"""Runs eagerly for a while, and then captures a graph for every new batch size."""

import torch

weights = torch.randn(4096, 4096, device="cuda")
for _ in range(100):
    weights.sin().amax().item()
graphs = {}
for size in range(2048, 4096, 64):
    graphs[size] = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graphs[size]):
        weights[:size].sin().amax()  # blame: graphs
    for _ in range(3):
        graphs[size].replay()
