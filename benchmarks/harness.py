"""Timing two things in turn, and saying whether a target was met."""

import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Result:
    what: str
    figure: str
    target: str = ""  # empty for a figure that is only reported
    met: bool = True

    def __str__(self) -> str:
        verdict = ("met" if self.met else "MISSED") if self.target else ""
        return f"| {self.what} | {self.figure} | {self.target} | {verdict} |"


def in_turn(*jobs: Callable[[], Any], rounds: int = 5) -> tuple[list[float], list[Any]]:
    """Each job's median seconds over interleaved rounds, after a warm-up, and its answer."""
    answers = [job() for job in jobs]
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, times in zip(jobs, seconds, strict=True):
            # BLAS threads spin for a moment after a call, and would take a core from the next job.
            time.sleep(0.2)
            started = time.perf_counter()
            job()
            times.append(time.perf_counter() - started)
    return [statistics.median(times) for times in seconds], answers


def working_memory(job: Callable[[], Any]) -> float:
    """The most megabytes that a job has allocated at once."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def own_process(code: str) -> tuple[float, float]:
    """The seconds and the peak resident megabytes of a fresh Python running `code`, on Linux."""
    report = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", f"{code}\n{report}"], capture_output=True, text=True, check=True
    )
    return time.perf_counter() - started, int(done.stdout.split()[-1]) * 1024 / 1e6


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{float(f'{seconds:.3g}'):,g} s"


def speed_up(what: str, ours: float, theirs: float, target: float, agree: bool = True) -> Result:
    """A ratio only counts if both sides gave the same answer."""
    figure = f"{theirs / ours:.1f}x ({duration(ours)} against {duration(theirs)})"
    figure += "" if agree else ", ANSWERS DIFFER"
    return Result(what, figure, f"{target:g}x", agree and theirs / ours >= target)


def cost_ratio(what: str, large: float, small: float, most: float) -> Result:
    figure = f"{large / small:.2f}x ({duration(large)} against {duration(small)})"
    return Result(what, figure, f"at most {most:g}x", large / small <= most)
