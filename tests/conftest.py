import shutil

import pytest
from django.conf import settings
from django.core.cache import caches
from django.test.utils import setup_databases
from hypothesis import settings as hypothesis

from tests import database

hypothesis.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.load_profile("seeded")


@pytest.fixture(scope="session")
def shipped(django_db_blocker, django_db_modify_db_settings):
    django_db_blocker.unblock()
    setup_databases(verbosity=0, interactive=False, serialized_aliases=[])
    return database.snapshot()


@pytest.fixture
def home(shipped):
    """A fresh installation in this process: the shipped rows and an empty home."""
    yield settings.HOME
    shipped.restore()
    caches["rates"].clear()
    for path in settings.HOME.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif not path.name.startswith((".env", "openspider.sqlite3")):
            path.unlink()
