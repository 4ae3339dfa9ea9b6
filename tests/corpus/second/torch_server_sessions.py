"""Serves two sorts of request on three threads, and never forgets a session."""

import concurrent.futures

import torch

sessions = {}
weights = torch.randn(1024, 1024, device="cuda")


def serve(request):
    for _ in range(1 + request % 4):
        (weights[:64] @ weights).relu().sum().item()
    if request % 3 == 0:
        sessions[request] = torch.zeros(512, 1024, device="cuda")  # blame: blocks


with concurrent.futures.ThreadPoolExecutor(3) as threads:
    list(threads.map(serve, range(240)))
