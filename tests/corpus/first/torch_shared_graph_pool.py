"""Captures a graph for each length, the longest first and all in one pool, and replays them."""

import torch

source = torch.ones(3000, 4096, device="cuda")
source.exp().sum().item()
pool = torch.cuda.graph_pool_handle()
graphs = []
for rows in range(2900, 2000, -60):
    graphs.append(torch.cuda.CUDAGraph())
    with torch.cuda.graph(graphs[-1], pool=pool):
        source[:rows].exp().sum()
for request in range(200):
    graphs[request % len(graphs)].replay()
