from torch.nn.parameter import Parameter


class Module:
    """It keeps its members where PyTorch's does, and is called through methods of the same names."""

    def __init__(self):
        vars(self).update(_modules={}, _parameters={}, _buffers={})

    def __setattr__(self, name, value):
        kind = "_modules" if isinstance(value, Module) else "_parameters" if isinstance(value, Parameter) else None
        (vars(self)[kind] if kind else vars(self))[name] = value

    def __getattr__(self, name):
        return {**self._modules, **self._parameters, **self._buffers}[name]

    def register_buffer(self, name, tensor):
        self._buffers[name] = tensor

    def _call_impl(self, *args, **kwargs):
        return self.forward(*args, **kwargs)

    def _wrapped_call_impl(self, *args, **kwargs):
        return self._call_impl(*args, **kwargs)

    __call__ = _wrapped_call_impl
