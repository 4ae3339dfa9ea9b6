"""An encoder that is captured into a CUDA graph for each of several lengths."""
# sizes: 16
# changes: shared_graph_pool
import torch
from common import change, note, size
from torch import nn

model = nn.TransformerEncoder(nn.TransformerEncoderLayer(512, 8, batch_first=True), 2).cuda().eval()
pool = torch.cuda.graph_pool_handle() if change else None
served = {}
with torch.inference_mode():
    for length in (512, 448, 384, 320, 256, 128):
        request, graph = torch.zeros(size, length, 512, device="cuda"), torch.cuda.CUDAGraph()
        model(request)
        with torch.cuda.graph(graph, pool=pool):
            served[length] = graph, request, model(request).mean(1)
        graph.replay()
note(model)
