"""What makes each cluster what it is? Start with `explore`."""

import lazy_loader

# The stub beside this file lists the public names. Each loads on first use, which keeps the import quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
