import gzip
import io
import os
import sqlite3
import stat
import tarfile
import threading
import uuid
from contextlib import closing

import pytest
from django.db import connection

from openspider.backups import layout, saving
from openspider.backups.unpacking import unpack
from security.actors import Actor
from security.audit.log import record
from security.errors import Refusal
from security.models import AuditDetail
from tests.fakes.model import call
from tests.gateway import Gateway


@pytest.fixture
def databases(home):
    """Gives the settings for an empty database of the kind that the suite runs on."""
    names = []

    def make():
        if connection.vendor == "sqlite":
            return {}
        names.append(f"test_backup_{uuid.uuid4().hex}")
        connection.cursor().execute(f"CREATE DATABASE {names[-1]}")
        return {"OPENSPIDER_DATABASE_URL": f"{os.environ['TEST_DATABASE_URL'].rpartition('/')[0]}/{names[-1]}"}

    yield make
    for name in names:
        connection.cursor().execute(f"DROP DATABASE {name} WITH (FORCE)")


def test_a_running_gateway_comes_back_whole(databases, gateways, tmp_path, model, request):
    old = gateways(**databases(), OPENSPIDER_HOOK_TOKEN="given-in-the-environment")
    if connection.vendor != "sqlite":
        (old.home / "audit.head").unlink()  # It is that of the template's SQLite database.
    old.start()
    for text in ("first", "second"):
        model.will(call("write_file", path="a.txt", content=text), call("remember", text="Bees swarm in May"))
        last = old.api.post("/api/chat", json={"text": "Write it"}).json()["run"]
    erased = old.api.post("/api/contacts", json={"name": "Gone"}).json()["id"]
    old.api.delete(f"/api/contacts/{erased}")
    done = threading.Event()

    def keep_writing():
        while not done.wait(0.02):
            old.api.patch("/api/contacts/1", json={"name": uuid.uuid4().hex})

    (writer := threading.Thread(target=keep_writing)).start()
    try:
        old.cli("backup", file := tmp_path / "backup.tar.gz")
    finally:
        done.set()
        writer.join()
    old.kill()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "is not empty" in old.cli("restore", file, check=False).stderr

    new = Gateway(tmp_path / "new", model, **databases())
    request.addfinalizer(new.kill)
    assert new.json("restore", file)["ok"]
    assert {path.stat().st_mode & 0o077 for path in [new.home, *new.home.rglob("*")]} == {0}
    assert "given-in-the-environment" in new.setting("OPENSPIDER_HOOK_TOKEN")
    new.env.pop("OPENSPIDER_DATABASE_URL", None)  # The restored settings name the new database.
    assert new.start().key == old.key
    model.reset()
    new.api.post("/api/chat", json={"text": "And now?"})
    assert "Bees swarm in May" in str(model.requests[0]) and "Write it" in str(model.requests[0])
    assert new.api.post(f"/api/runs/{last}/undo").status_code == 200
    assert (new.home / "workspaces/person-1/a.txt").read_text() == "first"
    assert new.api.post("/api/contacts", json={"name": "Next"}).json()["id"] > erased
    assert new.json("audit", "verify")["ok"]


def test_a_broken_chain_is_refused_leaving_nothing_unless_accepted(databases, tmp_path):
    AuditDetail.objects.filter(pk=record("test", detail={"a": 1}).pk).update(data={"a": 2})
    saving.save(Actor.owner(), file := tmp_path / "backup")
    new = Gateway(tmp_path / "new", **databases())
    assert "chain is broken" in new.cli("restore", file, check=False).stderr
    assert list(new.home.iterdir()) == []
    assert new.json("restore", file, "--accept-broken-chain")["ok"] is False


def test_what_a_command_leaves_is_kept_as_it_is_and_no_link_is_followed(home, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/canary").write_text("canary-content")
    (space := home / "workspaces/person-1").mkdir(parents=True)
    (space / "folder").symlink_to(tmp_path / "outside")
    (space / "file").symlink_to(tmp_path / "outside/canary")
    odd = [os.fsdecode(b"caf\xe9\n"), "n" * 255, "data", "data-wal"]
    for name in odd:
        (space / name).write_text("x")
    (space / "data").chmod(0o4755)
    os.mkfifo(space / "pipe")
    (space / ("deep/" * 90)).mkdir(parents=True)
    (home / "processes").mkdir(exist_ok=True)
    (home / "sessions").mkdir()
    with closing(sqlite3.connect(home / "sessions/live.db", isolation_level=None)) as session:
        session.executescript("PRAGMA journal_mode=WAL; CREATE TABLE keys (k); INSERT INTO keys VALUES (7)")
        packed = saving.save(Actor.owner(), file := tmp_path / "backup")
    assert [name.rpartition("/")[2] for name in packed.left_out] == ["deep", "pipe"]
    assert b"canary-content" not in gzip.decompress(file.read_bytes())

    (new := tmp_path / "new").mkdir()
    unpack(file, new)
    restored = new / "workspaces/person-1"
    assert {path.name for path in restored.iterdir()} == {"folder", "file", "deep", *odd}
    assert (restored / "folder").readlink() == tmp_path / "outside"
    assert stat.S_IMODE((restored / "data").stat().st_mode) == 0o700
    assert not (new / "processes").exists() and os.listdir(new / "sessions") == ["live.db"]
    with closing(sqlite3.connect(new / "sessions/live.db")) as session:
        assert session.execute("SELECT k FROM keys").fetchall() == [(7,)]


def test_a_backup_replaces_nothing_unasked_and_stays_out_of_the_home(home, tmp_path):
    (file := tmp_path / "backup").write_text("precious")
    for target in (file, home / "backup", tmp_path, tmp_path / "missing/backup"):
        with pytest.raises(Refusal):
            saving.save(Actor.owner(), target)
    assert file.read_text() == "precious"
    saving.save(Actor.owner(), file, replace=True)
    assert tarfile.is_tarfile(file) and os.listdir(tmp_path) == ["backup"]


def archive(*entries, end=True):
    folders = [("workspaces", tarfile.DIRTYPE), ("workspaces/person-1", tarfile.DIRTYPE)]
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as tar:
        for name, kind, *link in [(layout.MANIFEST, b"0"), *folders, *entries, *[(layout.END, b"0")] * end]:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, "".join(link)
            tar.addfile(entry)
    return buffer.getvalue()


LINK = ("workspaces/person-1/link", tarfile.SYMTYPE, "../../../outside")
GOOD = archive(LINK)
BAD = {
    "parent": archive(("../outside/x", b"0")),
    "dots": archive(("workspaces/../../outside/x", b"0")),
    "through a link": archive(LINK, (f"{LINK[0]}/x", b"0")),
    "over a link": archive((*LINK[:2], "../../../outside/x"), (LINK[0], b"0")),
    "linked keys": archive((".env", tarfile.SYMTYPE, "../outside/x")),
    "linked workspace": archive(("workspaces/person-2", tarfile.SYMTYPE, "../../outside")),
    "hard link": archive(("x", tarfile.LNKTYPE, layout.MANIFEST)),
    "pipe": archive(("x", tarfile.FIFOTYPE)),
    "huge header": archive(("x" * 2_000_000, b"0")),
    "no end": archive(end=False),
    "cut": GOOD[:-5],
    "checksum": GOOD[:-8] + bytes([GOOD[-8] ^ 1]) + GOOD[-7:],
    "text": b"hello",
    "empty": b"",
}


@pytest.mark.parametrize("kind", ["good", "absolute", *BAD])
def test_a_damaged_or_hostile_archive_is_refused(tmp_path, kind):
    for name in ("outside", "home"):
        (tmp_path / name).mkdir()
    contents = BAD | {"good": GOOD, "absolute": archive((f"{tmp_path}/outside/x", b"0"))}
    (file := tmp_path / "backup").write_bytes(contents[kind])
    if kind == "good":
        unpack(file, tmp_path / "home")
        assert (tmp_path / "home" / LINK[0]).is_symlink()
    else:
        with pytest.raises(Refusal):
            unpack(file, tmp_path / "home")
    assert os.listdir(tmp_path / "outside") == []
