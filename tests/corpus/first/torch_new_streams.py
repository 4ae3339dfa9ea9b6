"""Takes the next stream of the pool for each request, until all 32 hold a cache."""

import torch

for request in range(100):
    with torch.cuda.stream(torch.cuda.Stream()):
        work = torch.full((16 << 20,), request, device="cuda", dtype=torch.float32)  # blame: streams
        work.sum().item()
    del work
