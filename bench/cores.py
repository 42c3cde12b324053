"""Writing cores, beside gcore."""

import os
from statistics import median

from harness import Bench, Command, Target, build, gdb_backtraces, require, require_frames

LAST_WORD = 2**27 - 1  # of victim.c's heap, at 1 GiB


def read_in_gdb(bench: Bench, core: str, threads: int) -> str:
    output = bench.run([*gdb_backtraces(build("victim"), core), "-ex", f"p/x heap[{LAST_WORD}]"]).output
    require_frames(output.partition("\nThread ")[2], threads, lines=True)
    return output


def live_core(bench: Bench) -> None:
    with Target(build("victim"), 8, "main", 1024) as victim:
        command: Command = [bench.ustack, "--save-core", "live", "--precopy", victim.pid]
        bench.at_most(64, "1 GiB with --precopy, peak MiB", bench.peak_mib(command))
        pause = bench.pause_us(victim, command, 3) / 1e3
        require(hex(LAST_WORD * 0x9E3779B97F4A7C15 % 2**64) in read_in_gdb(bench, "live", 9),
                "the core lacks the heap's last word")
        os.unlink("live")
        gcore_pause = bench.pause_us(victim, ["gcore", victim.pid], 3) / 1e3
        os.unlink(f"core.{victim.pid}")
        bench.at_least(100, "1 GiB with --precopy, pause times shorter than gcore", gcore_pause / pause,
                       f"{pause:.1f} ms against {gcore_pause:.0f} ms")


def cores(bench: Bench) -> None:
    with Target(build("victim"), 8, "main", 1024) as victim:
        full: Command = [bench.ustack, "--save-core", "full", victim.pid]
        bench.at_most(64, "1 GiB, peak MiB", bench.peak_mib(full))
        require(hex(LAST_WORD * 0x9E3779B97F4A7C15 % 2**64) in read_in_gdb(bench, "full", 9),
                "the core lacks the heap's last word")
        os.unlink("full")

        ours, theirs = [], []
        for _ in range(5):
            ours.append(bench.held(victim, full))
            os.unlink("full")
            theirs.append(bench.held(victim, ["gcore", victim.pid]))
            os.unlink(f"core.{victim.pid}")
        ms, gcore_ms = (median(run.ms for run in side) for side in (ours, theirs))
        pause, gcore_pause = (median(run.longest_us for run in side) / 1e3 for side in (ours, theirs))
        bench.at_least(2, "1 GiB, times faster than gcore", gcore_ms / ms,
                       f"{ms:.0f} ms against {gcore_ms:.0f} ms")
        bench.at_least(2, "1 GiB, pause times shorter than gcore", gcore_pause / pause,
                       f"{pause:.0f} ms against {gcore_pause:.0f} ms")

        mini: Command = [bench.ustack, "--save-core", "mini", "--core-mode", "mini", victim.pid]
        pause = bench.pause_us(victim, mini, 5) / 1e3
        read_in_gdb(bench, "mini", 9)
        bench.at_least(100, "mini core, pause times shorter than gcore", gcore_pause / pause,
                       f"{pause:.1f} ms against {gcore_pause:.0f} ms")
        bench.at_most(4, "mini core, MiB", os.stat("mini").st_size / 2**20)

    with Target(build("victim"), 8, "none", 1, 65536) as victim:
        ms = bench.run([bench.ustack, "--save-core", "sparse", victim.pid]).ms
        read_in_gdb(bench, "sparse", 8)
        bench.at_most(16, "64 GiB untouched, MiB on disk", os.stat("sparse").st_blocks / 2048)
        bench.at_most(0.5, "64 GiB untouched, time as a share of gcore's for 1 GiB", ms / gcore_ms,
                      f"{ms:.0f} ms against {gcore_ms:.0f} ms")
