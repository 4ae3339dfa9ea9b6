"""Makes one pass through forty layers that are a plain list of matrices, and then one pass back."""

import torch

layers = [torch.randn(1024, 1024, device="cuda", requires_grad=True) for _ in range(40)]
values = torch.randn(512, 1024, device="cuda")
for layer in layers:
    values = torch.tanh(values @ layer)
values.sum().backward()
