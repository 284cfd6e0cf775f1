"""The sudoers rules that match the safe_exec grants."""

import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from django.db import transaction

from security.actors import Actor
from security.audit.log import record
from security.errors import Refusal, Unavailable
from security.models.safe_exec import SafeExecGrant
from security.sandbox import process


def rules(user: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][\w.-]{0,31}", user, re.ASCII) or user.isupper():  # Capitals are sudoers aliases.
        raise Refusal(f"{user[:40]!r} is not a user name.")
    lines = set()
    for grant in SafeExecGrant.objects.select_related("dispatcher"):
        for app, cmd in grant.pairs:
            if app in grant.dispatcher.sudo_apps:
                grant.dispatcher.require_safe()
                if not re.fullmatch(r"[\w/.+@ -]+", grant.dispatcher.path):
                    raise Refusal(f"sudoers cannot name {grant.dispatcher.path}; move it to a plainer path.")
                call = " ".join(re.sub(r"[: ]", r"\\\g<0>", word) for word in (grant.dispatcher.path, app, cmd))
                # The space before the star keeps `list` from also allowing `list-all`.
                lines.add(f"{user} ALL=(root) NOPASSWD: " + (call if cmd == "*" else f"{call}, {call} *"))
    return "\n".join(["# Written by `openspider sudoers`.", *sorted(lines), ""])


def install(actor: Actor, user: str, file: Path) -> None:
    """A broken file here could lock everyone out of sudo, so visudo reads it before it takes its name."""
    actor.require_admin()
    text = rules(user)
    if not (visudo := shutil.which("visudo", path="/usr/sbin:/sbin:/usr/bin:/usr/local/sbin")):
        raise Unavailable("visudo is missing: install sudo.")
    try:
        # sudo skips a name with a dot in it.
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".openspider") as folder:
            (draft := Path(folder, "rules")).write_text(text)
            draft.chmod(0o440)
            code, said = process.call([visudo, "-c", "-f", str(draft)])
            if code:
                raise Refusal(f"visudo refused the rules, so nothing was installed: {' '.join(said.split())[:300]}")
            with transaction.atomic():
                record("sudoers.install", person_id=actor.person.pk, detail={"file": str(file), "rules": text})
                os.replace(draft, file)
    except OSError as error:
        name = shlex.quote(str(file))
        piped = f"openspider sudoers --user {user} | sudo EDITOR=tee visudo -f {name} && sudo chmod 440 {name}"
        raise Refusal(f"Cannot write {file} ({error.strerror}); run `{piped}` instead.") from None
