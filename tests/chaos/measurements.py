"""Measures processes and the machine, and prints tables."""

import math
import os
from pathlib import Path


def format_percentiles(values: list[float]) -> list[str]:
    """Returns the minimum, median, p90, p99 and maximum, by nearest rank."""
    sorted_values = sorted(values)
    ranks = [
        max(math.ceil(percentile * len(values) / 100), 1)
        for percentile in (0, 50, 90, 99, 100)
    ]
    return [f"{sorted_values[rank - 1]:.2f}" if values else "-" for rank in ranks]


def format_table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def get_cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def get_resident_bytes(pid: int) -> int:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE")


def get_idle_seconds() -> float:
    """Returns the idle time of all cores, summed."""
    fields = Path("/proc/stat").read_text().split()
    return (int(fields[4]) + int(fields[5])) / os.sysconf("SC_CLK_TCK")


def format_load_average() -> str:
    return f"load average {os.getloadavg()[0]:.1f}"
