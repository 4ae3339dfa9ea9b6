"""Captures a graph for each length, each with a private pool."""

import torch

source = torch.ones(3000, 4096, device="cuda")
source.exp().sum().item()
graphs = []
for rows in range(2900, 2000, -30):
    graphs.append(torch.cuda.CUDAGraph())
    with torch.cuda.graph(graphs[-1]):
        source[:rows].exp().sum()  # blame: graphs
    graphs[-1].replay()
