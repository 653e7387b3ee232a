"""One training loop and its recipes. Calling this package trains: see `verbs.train`."""

import sys
from types import ModuleType
from typing import Any


class _Verb(ModuleType):
    """Importing a subpackage binds its name in the parent, which would hide a function called `train`."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        from lookdown.train.engine.schedule import Clock

        options.setdefault("clock", Clock())  # the budget includes loading torch
        from lookdown.train.verbs import train

        return train(*arguments, **options)


sys.modules[__name__].__class__ = _Verb
