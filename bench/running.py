"""Threads that are running or blocked in their thousands: the harm, the profile and the time."""

import json
import os
import re
import time

from harness import Bench, Target, build, require


def harm(bench: Bench) -> None:
    for mode, dumps in ("random", 100), ("zero", 100), ("writev", 300), ("epoll", 300), ("sandbox", 500):
        with Target(build("restless"), mode) as target:
            outputs = [bench.run([bench.ustack, "--no-lines", target.pid]).output for _ in range(dumps)]
            bench.at_most(0, f"{mode}, calls broken in {dumps} dumps", target.ask()[0])
            shown = sum(" in restless " in text for text in outputs)
            bench.at_least(99, f"{mode}, percent of dumps with the stack", 100 * shown / dumps)


def profile(bench: Bench) -> None:
    with Target(build("restless"), "duty") as target:
        _, work_before, time_before = target.ask()
        command = [bench.ustack, "--samples", "1000", "--interval", "4700us", "-f", "folded", str(target.pid)]
        lines = [line for line in bench.run(command).output.splitlines()
                 if re.search(r";restless\b", line.split(";", 2)[2])]
        _, work_after, time_after = target.ask()
        counts = [(";work" in line, int(line.rsplit(" ", 1)[1])) for line in lines]
        seen = 100 * sum(count for at_work, count in counts if at_work) / sum(count for _, count in counts)
        true = 100 * (work_after - work_before) / (time_after - time_before)
        bench.at_most(8, "an event loop's profile, points from the truth", abs(seen - true),
                      f"{seen:.0f}% against {true:.0f}%")


def load(bench: Bench) -> None:
    count = 32 * len(os.sched_getaffinity(0))
    with Target(build("restless"), "spinners", count) as target:
        report = json.loads(bench.run([bench.ustack, "--no-lines", "-f", "json", target.pid]).output)
        threads = report["processes"][0]["threads"]
        whole = sum(any(frame["function"] == "restless" for frame in thread["frames"]) for thread in threads)
        bench.at_least(count, "busy threads with a stack", whole)
        bench.at_most(1000, "longest hold, in microseconds", max(thread["stopped_us"] for thread in threads))
        bench.faster(12, f"{count} busy threads, times faster than eu-stack",
                     [bench.ustack, "--no-lines", target.pid], ["eu-stack", "-p", target.pid], rounds=3)


def sockets(bench: Bench) -> None:
    costs = []
    for count in 800, 8000:
        with Target(build("restless"), "sockets", count) as target:
            time.sleep(0.5)
            command = [bench.ustack, "--no-lines", str(target.pid)]
            named = bench.run(command).output.count("sleeping in read: unix socket")
            require(named == count, f"{named} of {count} sockets named")
            costs.append(bench.cost(command))
    bench.scales("8,000 threads on unix sockets against 800", *costs)
