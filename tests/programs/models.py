"""Calls models of PyTorch's, the fake or the real one. The argument names a function."""

import gc
import sys
import threading
import weakref

import torch
from torch import nn

MIB = 1 << 20


def tensor(mebibytes):
    return torch.empty(mebibytes * MIB, dtype=torch.uint8, device="cuda")


class Layer(nn.Module):
    """It has a weight of so many MiB, and its result is twice as large."""

    def __init__(self, size):
        super().__init__()
        self.size = size
        self.weight = nn.Parameter(tensor(size), requires_grad=False)

    def forward(self, *inputs, **named):
        return tensor(2 * self.size)


class Stack(nn.Module):
    def __init__(self, **layers):
        super().__init__()
        self.names = list(layers)
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, *inputs, **named):
        return [getattr(self, name)() for name in self.names]

    def predict(self):
        return self.forward()


def nested():
    model = Stack(embed=Layer(12), body=Stack(**{"0": Layer(14), "<b>\x1b[31m": Layer(16)}))
    model.register_buffer("k_cache", tensor(18))
    data = tensor(20)
    unknown = tensor(22)
    with torch.no_grad():
        model(batch=data)
        return model(data), unknown, tensor(10)


def through_a_method():
    model = Stack(first=Layer(12), second=Layer(14))
    model.predict()
    return model.predict(), tensor(10)


def one_after_another():
    """Python gives new modules the addresses of dead ones, which must not keep their old names."""
    for round in range(20):
        model = Stack(**{f"round{round}": Layer(12)})
        model()
        results = model(), tensor(10 + round * 2)
        watch = weakref.ref(model)
        del model, results
        gc.collect()
        assert watch() is None


def on_another_thread():
    thread = threading.Thread(target=nested)
    thread.start()
    thread.join()


globals()[sys.argv[1]]()
