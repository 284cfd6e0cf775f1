"""What the sandbox and workspace history add to a turn, in a workspace of one file and in one of 10,000.

Each figure is the median of five alternating rounds of ten turns through /v1/chat/completions, against the instant
stub model. `cat` runs on a read-only mount; `sort` could write, so it takes the path of any other program. They are
shown beside the sum of a file-read turn and of bubblewrap alone running the same program, which is what they
would cost if history were free.
"""

import subprocess
from functools import partial

from benchmarks.harness import OpenSpider, StubModel, alternate, call, median_ms, word

BUBBLEWRAP = "bwrap --unshare-all --ro-bind /usr /usr --ro-bind /lib /lib --ro-bind-try /lib64 /lib64 --proc /proc"
BUBBLEWRAP += " --dev /dev /usr/bin/cat /dev/null"
SIZES = (1, 10_000)


def turn(server: OpenSpider, kind: str) -> None:
    message = {
        "read_file": call("read_file", path="0/0.txt"),
        "cat": call("run_command", command="cat 0/0.txt"),
        "sort": call("run_command", command="sort 0/0.txt"),
        "write_file": call("write_file", path="new.txt", content=word()),
    }[kind]
    server.expect("Wrote" if kind == "write_file" else "line of file 0", message, word())


def main() -> None:
    kinds = ("read_file", "cat", "sort", "write_file")
    with StubModel() as model, OpenSpider(model) as small, OpenSpider(model) as large:
        measures = {("bwrap", 0): partial(median_ms, partial(subprocess.run, BUBBLEWRAP.split(), check=True), 10)}
        for size, server in zip(SIZES, (small, large), strict=True):
            for number in range(size):
                path = server.home / f"state/workspaces/person-1/{number // 100}/{number}.txt"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(f"A line of file {number}\n" * 20)
            turn(server, "sort")
            measures |= {(kind, size): partial(median_ms, partial(turn, server, kind), 10) for kind in kinds}
        ms = alternate(measures)
    print(f"bubblewrap alone: {ms['bwrap', 0]:.1f} ms\n")
    print("| Turn | 1 file | 10,000 files | Large / small | Large / (read_file + bubblewrap) |\n|---|---|---|---|---|")
    floor = ms["read_file", SIZES[1]] + ms["bwrap", 0]
    for kind in kinds:
        few, many = (ms[kind, size] for size in SIZES)
        ratio = f"{many / floor:.2f}" if kind in ("cat", "sort") else ""
        print(f"| {kind} | {few:.1f} ms | {many:.1f} ms | {many / few:.2f} | {ratio} |")


if __name__ == "__main__":
    main()
