from torch.nn.modules.module import Module  # noqa: F401
from torch.nn.parameter import Parameter  # noqa: F401
