import torch


class Parameter(torch.Tensor):
    """It shares the block of the tensor that it is made from."""

    def __init__(self, data, requires_grad=True):
        self.data, self.block, self.nbytes, self.requires_grad = data, data.block, data.nbytes, requires_grad

    def __del__(self):
        pass
