import os
import shutil

import pytest


def lacking(reason):
    """Skip for want of something on this machine. CI must have it all."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(*names):
    """The path of the first of these programs that is installed."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    return found or lacking(f"{names[0]} is not installed")
