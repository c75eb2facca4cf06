"""Fast augmentation of lung CT that is right on Hounsfield units, spacing and labels.

>>> import lungaug
>>> scan = lungaug.phantom()
>>> sorted(lungaug.Pipeline("dwt + affine + elastic")(image=scan["image"], mask=scan["mask"]))
['image', 'mask']
"""

import os as _os

from . import _native
from . import metrics as metrics
from ._files import Image as Image
from ._files import phantom as phantom
from ._files import read as read
from ._files import write as write
from ._native import VERSION
from ._pipeline import Compose as Compose
from ._pipeline import Pipeline as Pipeline
from ._reports import Progress as Progress
from ._reports import Results as Results
from ._scans import Quantified as Quantified
from ._scans import Run as Run
from ._scans import lungs as lungs
from ._scans import quantify as quantify
from ._workflows import compare as compare
from ._workflows import evaluate as evaluate
from ._workflows import train as train
from .augmentations import *  # noqa: F403

__version__ = VERSION

if hasattr(_os, "register_at_fork"):
    # After Ctrl-C, work may still be winding down in the background, and hold locks that a child would inherit.
    _os.register_at_fork(before=_native.join_abandoned_threads)
