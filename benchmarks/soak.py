"""100,000 turns (or the number given) in 8 conversations. Memory, threads and file descriptors should stay flat.

One turn in twenty reads a file and one in a hundred runs a command; each reply is checked. Takes about 20 minutes.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.harness import OpenSpider, StubModel, call

CONVERSATIONS, SAMPLES = 8, 10


def main(turns: int = 100_000) -> None:
    each = turns // SAMPLES // CONVERSATIONS
    with StubModel() as model, OpenSpider(model) as server, ThreadPoolExecutor(CONVERSATIONS) as pool:
        server.chat(call("write_file", path="note.txt", content="walrus"))

        def talk(conversation: int) -> None:
            for turn in range(each):
                if turn % 100 == 0:
                    server.expect("walrus", call("run_command", command="cat note.txt"), str(conversation))
                elif turn % 20 == 0:
                    server.expect("walrus", call("read_file", path="note.txt"), str(conversation))
                else:
                    server.plain_turn(str(conversation))

        process = psutil.Process(server.process.pid)
        print("  turns  MiB (PSS)  threads  descriptors  turns a second")
        for sample in range(1, SAMPLES + 1):
            began = time.perf_counter()
            list(pool.map(talk, range(CONVERSATIONS)))
            rate = each * CONVERSATIONS / (time.perf_counter() - began)
            usage = f"{server.memory_mib():10.0f} {process.num_threads():8} {process.num_fds():12}"
            print(f"{sample * each * CONVERSATIONS:7} {usage} {rate:15.0f}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
