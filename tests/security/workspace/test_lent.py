import sys

import pytest
from django.core.exceptions import ValidationError

from security import changes
from security.actors import Actor
from security.errors import Forbidden
from security.models import Contact, Group
from security.models.workspaces import LentFolder
from tests.workbench import PAGE, Bench, need_sandbox


@pytest.fixture
def photos(home, tmp_path):
    need_sandbox()
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/list.txt").write_text("beach")
    return tmp_path / "photos"


def lend(path, **fields):
    return changes.save(Actor.owner(), LentFolder(person=Contact.owner(), name="photos", path=str(path), **fields))


def test_a_lent_folder_is_read_only_and_for_that_person_alone(photos):
    lend(photos)
    bench = Bench()
    assert bench.call("list_files").text == "/lent/photos/"
    assert bench.read("/lent/photos/list.txt").text == bench.command("cat /lent/photos/list.txt").text == "beach"
    assert bench.command("touch /lent/photos/new").failed
    with pytest.raises(Forbidden, match="read-only"):
        bench.write("/lent/photos/new")
    group = Group.objects.create(platform="telegram", identifier="-1")
    for other in (Bench(Contact.objects.create(name="Other")), Bench(group=group)):
        assert other.command("cat /lent/photos/list.txt").failed
        with pytest.raises(Forbidden):
            other.read("/lent/photos/list.txt")


def test_writing_to_a_lent_folder_is_lasting_and_marked(photos):
    lend(photos, writable=True)
    bench = Bench()
    assert bench.refined("write_file", path="a", content="") == bench.refined("run_command", command="ls -l") == {}
    assert bench.refined("write_file", path="../lent/photos/a", content="") == {"effect": "lasting"}
    assert bench.refined("run_command", command="touch a") == {"effect": "lasting"}
    bench.write("/lent/photos/a", exposure=PAGE)
    assert [bench.read(f"/lent/photos/{name}").exposure.exposed for name in ("a", "list.txt")] == [True, False]
    bench.command("touch /lent/photos/b", PAGE)
    assert bench.read("/lent/photos/b").exposure == PAGE


def test_our_own_state_is_never_lent(photos, home):
    (photos / "link").symlink_to(home)
    (home / "inner").mkdir()
    for path in (home, home.parent, home / "inner", photos / "link", "/", "/proc", "photos", photos / "absent", "/\0"):
        with pytest.raises(ValidationError):
            lend(path)
    with pytest.raises(ValidationError, match="read-only"):
        lend(sys.prefix, writable=True)


def test_a_folder_that_became_a_link_is_no_longer_lent(photos):
    lend(photos)
    photos.symlink_to(photos.rename(photos.with_name("other")))
    assert Bench().call("list_files").text == "The folder is empty."
