"""A real PostgreSQL and a real Redis of a test's own, which it may stop and start again."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from glob import glob

import psycopg
import redis

from tests import needs
from tests.waiting import free_port, until


class Redis:
    def __init__(self):
        self.program, self.port = needs.program("redis-server", "valkey-server"), free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = [self.program, "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        until(lambda: _answers(lambda: redis.Redis.from_url(self.url).ping(), redis.ConnectionError))
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()


class Postgres:
    def __init__(self):
        initdb = os.path.realpath(needs.program("initdb", *glob("/usr/lib/postgresql/*/bin/initdb")))
        self.program, self.port = os.path.join(os.path.dirname(initdb), "postgres"), free_port()
        self.url, self.data = f"postgres://postgres@127.0.0.1:{self.port}/postgres", tempfile.mkdtemp()
        user = pwd.getpwnam("nobody").pw_uid if os.getuid() == 0 else None  # It refuses to run as root.
        os.chown(self.data, user or -1, -1)
        self.options = {"user": user, "cwd": self.data, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = [initdb, "-D", self.data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]
        subprocess.run(command, check=True, **self.options)

    def start(self):
        command = [self.program, "-D", self.data, "-p", str(self.port), "-h", "127.0.0.1", "-k", "", "-F"]
        self.process = subprocess.Popen(command, **self.options)
        until(lambda: _answers(lambda: self.value("SELECT 1"), psycopg.OperationalError))
        return self

    def stop(self):
        self.process.send_signal(signal.SIGQUIT)  # As in a crash.
        self.process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self.data)

    def value(self, sql):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchone()[0] if cursor.description else cursor.rowcount


def _answers(ask, error):
    try:
        return ask()
    except error:
        return False
