"""A server that captures a CUDA graph for each batch size."""
# sizes: 1024
# changes: shared_graph_pool
import torch
from common import change, note, size
from torch import nn

model = nn.Sequential(*(nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512)) for _ in range(3))).cuda()
pool = torch.cuda.graph_pool_handle() if change == "shared_graph_pool" else None
requests = torch.randn(12 * size, 512, device="cuda")
graphs = []
with torch.no_grad():
    model(requests[:8])
    for rows in range(12 * size, 0, -size):
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1], pool=pool):
            requests[:rows] = model(requests[:rows])
for graph in graphs:
    graph.replay()
note(model)
