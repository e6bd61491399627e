"""yoto: choose a model's tokenizer with one training run.

The public names are those in __init__.pyi. Each is imported on first use, so that listing plugins loads no torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
