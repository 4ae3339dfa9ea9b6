"""A forward hook that was added for debugging keeps a copy of each activation."""

import torch

model = torch.nn.Sequential(torch.nn.Linear(512, 1024), torch.nn.GELU(), torch.nn.Linear(1024, 512)).cuda()
batch = torch.randn(2048, 512, device="cuda")
optimizer = torch.optim.AdamW(model.parameters())
copies = []
model[1].register_forward_hook(lambda module, inputs, output: copies.append(output.detach() * 1))  # blame: blocks


def train_step():
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss


for step in range(40):
    with torch.cuda.nvtx.range(f"step {step}"):
        train_step()
