"""The part of PyTorch's extension module that memtally calls."""


class DisableTorchFunction:
    def __enter__(self):
        pass

    def __exit__(self, kind, error, traceback):
        pass
