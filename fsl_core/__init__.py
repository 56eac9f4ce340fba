"""Few-shot and generalized few-shot image classification.

`__init__.pyi` lists the public names. Each is imported on first use, since `fsl --help` can't wait
for torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
