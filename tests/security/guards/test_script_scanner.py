import pytest

from security.errors import Forbidden, Refusal
from security.guards import scripts

EVERYDAY = [
    ("a.py", "import re\nre.compile('a')"),
    ("a.py", "from re import compile\ncompile('a')"),
    ("a.py", "# os.system and subprocess\nprint('eval(x), rm -rf, socket, fs.unlink')"),
    ("a.py", "import ast, csv, json, os, shutil\nast.literal_eval('1'); os.path.join('a'); shutil.copy('a', 'b')"),
    ("a.py", "import platform, urllib.parse, http\nplatform.system(); urllib.parse.quote('a'); http.HTTPStatus.OK"),
    ("a.py", "model.eval(); cursor.execute('a'); getattr(row, 'name'); frame.eval('a + b')"),
    ("a.py", "socket = 'wall'\nprint(socket.upper())\nif __name__ == '__main__': print(type(1).__name__)"),
    ("a.py", "from os import *\nprint(getcwd())"),
    ("a.py", "\ufeffprint('é')\r\n"),
    ("a.js", "const fs = require('fs'); fs.writeFileSync('a', /a/.exec('a')[0])"),
    ("a.sh", "rm -f old.txt\nconfirm -rf\nsort a | uniq > b"),
]
REFUSED = [
    *[("a.py", f"import {module}") for module in ("subprocess", "pty", "importlib.util", "socket", "http.client")],
    *[("a.py", f"{name}('1')") for name in ("exec", "eval", "execfile", "compile", "__import__")],
    ("a.py", "import os\nos.system('a')"),
    ("a.py", "import os.path\nos.popen('a')"),
    ("a.py", "import os as o\nrun = o.system"),
    ("a.py", "from os import system as s"),
    ("a.py", "from os import *\nsystem('a')"),
    ("a.py", "import os\ngetattr(os, 'system')"),
    ("a.py", "from urllib import request"),
    ("a.py", "import urllib\nurllib.request.urlopen('a')"),
    ("a.py", "import shutil\nshutil.rmtree('a')"),
    ("a.py", "getattr((), '__class__')"),
    ("a.py", "__builtins__['a']"),
    ("a.py", "import builtins\nbuiltins.eval('1')"),
    ("a.py", "print(f'{eval(1)}')"),
    ("a.py", "ｅval('1')"),
    ("a.py", "# coding: utf-7\n#+AAo-import subprocess"),
    ("A.PY", "import subprocess"),
    ("a.js", "fs.unlinkSync('a')"),
    ("a.js", "require('fs').promises.unlink('a')"),
    *[("a.sh", f"cd a && /bin/rm {flags} b") for flags in ("-rf", "-fR", "-r -f", "--recursive --force")],
]


@pytest.mark.parametrize(("name", "source"), EVERYDAY)
def test_everyday_scripts_pass(name, source):
    assert scripts.scan(name, source.encode()) is None


@pytest.mark.parametrize(("name", "source"), REFUSED)
def test_harmful_scripts_are_refused(name, source):
    with pytest.raises(Forbidden, match=r"line \d+ uses"):
        scripts.scan(name, source.encode())


@pytest.mark.parametrize("source", [b"def", b"\0", b"\xff", b"(" * 500, b"a" + b".a" * 50_000, b"#" * 300_000], ids=len)
def test_what_cannot_be_scanned_is_refused(source):
    with pytest.raises(Refusal):
        scripts.scan("a.py", source)


def test_a_name_is_reduced_to_its_last_part():
    assert scripts.file_name("../../a/b.py") == scripts.file_name("C:\\a\\b.py") == "b.py"
    with pytest.raises(Refusal, match=r"\.py"):
        scripts.file_name("run")
