import re
import subprocess
import sys

from tests.gateway import ROOT


def test_the_documented_bridge_works(gateway):
    page = (ROOT / "docs/bridges.md").read_text()
    key, _ = (gateway.cli(*line.split()).stdout.strip() for line in re.findall(r"uv run openspider ([^)\n]+)", page))
    program = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    typed, env = "eve: hello\nann: hello\n\n", {"KEY": key, "URL": gateway.url}
    done = subprocess.run([sys.executable, "-c", program], env=env, input=typed, capture_output=True, text=True)
    assert done.stdout == "to ann: echo: hello\n", done.stderr
