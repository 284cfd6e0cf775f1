"""nanobot, installed from PyPI into the user's cache folder and run with no network but loopback. Needs Linux."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import ROOT, Gateway, StubModel, alternate, median_ms

VERSION = "0.3.5"  # The last with an OpenAI-compatible endpoint.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "openspider-benchmarks"
FOLDER = CACHE / f"nanobot-{VERSION}"
# tiktoken names its copy of the cl100k_base vocabulary by the hash of its URL.
VOCABULARY = FOLDER / "tiktoken" / "9b5ad71b2ce5302211f9c61530b329a4922fc6a4"
INSIDE = "--inside"


class Nanobot(Gateway):
    """Its defaults, with the stub as its model. Start it only where `offline` has taken the network away."""

    agent, conversation_field, command_tool = "stub", "session_id", "exec"

    def __init__(self, model: StubModel) -> None:
        super().__init__()
        config = self.home / "config.json"
        defaults = {"model": self.agent, "provider": "custom", "workspace": str(self.home / "workspace")}
        provider = {"apiKey": "none", "apiBase": f"{model.url}/v1"}
        config.write_text(json.dumps({"agents": {"defaults": defaults}, "providers": {"custom": provider}}))
        self.command = [str(FOLDER / "bin/nanobot"), "serve", "--config", str(config), "--port", str(self.port)]
        self.env["TIKTOKEN_CACHE_DIR"] = str(VOCABULARY.parent)


def install() -> None:
    if VOCABULARY.exists():
        return
    print(f"Installing nanobot {VERSION} into {FOLDER}.", file=sys.stderr)
    subprocess.run(["uv", "venv", "-q", "--clear", "--python", sys.executable, FOLDER], check=True)
    pip = ["uv", "pip", "install", "-q", "--python", str(FOLDER)]
    subprocess.run([*pip, "--compile-bytecode", f"nanobot-ai[api]=={VERSION}"], check=True)
    # nanobot would try to download this on every turn, which is unfair to it. The litellm wheel has a copy.
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([*pip, "--no-deps", "--target", scratch, "litellm"], check=True)
        VOCABULARY.parent.mkdir()
        shutil.copy(next(Path(scratch).rglob(VOCABULARY.name)), VOCABULARY)


def offline(module: str, *arguments: str) -> str:
    """Run a module in a network namespace that has only loopback, and return what it printed.

    The client, the stub and both gateways are all inside, so that none of them pays for a bridge.
    """
    if not shutil.which("bwrap"):
        sys.exit("This benchmark needs Linux and bubblewrap.")
    install()
    jail = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
    command = [*jail, sys.executable, "-m", module, INSIDE, *arguments]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def nanobot_plain_turn_ms() -> float:
    """The yardstick for other benchmarks' ratios. It may be called from anywhere."""
    return float(offline("benchmarks.peers"))


def _plain_turn_ms() -> float:
    with StubModel() as model, Nanobot(model) as peer:
        peer.plain_turn("warm-up")
        names = iter("abc")

        def one_round() -> float:
            conversation = next(names)
            return median_ms(lambda: peer.plain_turn(conversation))

        return alternate({"plain": one_round}, rounds=3)["plain"]


if __name__ == "__main__":
    print(_plain_turn_ms() if INSIDE in sys.argv else nanobot_plain_turn_ms())
