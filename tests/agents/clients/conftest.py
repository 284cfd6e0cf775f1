"""One real server for the tests that use official clients. Each test brings a person of its own."""

import pytest

from tests.fakes.web import Site
from tests.gateway import Gateway


@pytest.fixture(scope="module")
def site():
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
def server(tmp_path_factory, template, model_server, site):
    home = tmp_path_factory.mktemp("clients") / "home"
    gateway = Gateway(home, model_server, template, OPENSPIDER_PRIVATE_HOSTS=site.host)
    yield gateway.start()
    gateway.kill()


@pytest.fixture
def key_for(server, model):
    def issue(role, **fields):
        person = server.api.post("/api/contacts", json={"name": role, "role": role}).json()
        return server.api.post("/api/keys", json={"person": person["id"], **fields}).json()["key"]

    return issue
