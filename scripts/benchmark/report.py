"""Formats measurements as Markdown tables and as an SVG chart."""

import math

from .measurements import (
    ADDITIONAL_WORKLOADS,
    COMPARISONS,
    GROWTH_SIZES,
    GROWTH_WORKLOADS,
    Comparison,
    Measurements,
)


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def format_table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def get_ratio(measurements: Measurements, system: str, comparison: Comparison) -> float:
    return measurements.get_comparison_median(
        "otp", comparison
    ) / measurements.get_comparison_median(system, comparison)


def format_otp_comparison(measurements: Measurements, system: str) -> str:
    rows = [
        [
            f"{comparison.workload} {comparison.size:,} `{comparison.metric}`",
            format_number(measurements.get_comparison_median("otp", comparison)),
            format_number(baseline)
            if (baseline := measurements.get_baseline(system, comparison))
            else "",
            format_number(measurements.get_comparison_median(system, comparison)),
            format_number(get_ratio(measurements, system, comparison)),
        ]
        for comparison in COMPARISONS
    ]
    return format_table(["workload", "OTP", "baseline", "ours", "OTP ÷ ours"], rows)


def format_growth_table(measurements: Measurements) -> str:
    rows = []
    for workload in GROWTH_WORKLOADS:
        for metric in measurements.get_metrics("growth", workload, GROWTH_SIZES[0]):
            small, large = (
                measurements.get_median("growth", workload, size, metric)
                for size in GROWTH_SIZES
            )
            factor = large / small
            if metric.endswith("per_child"):
                factor *= GROWTH_SIZES[1] / GROWTH_SIZES[0]
            cells = map(format_number, (small, large, factor))
            rows.append([f"{workload} `{metric}`", *cells])
    sizes = [f"{size:,}" for size in GROWTH_SIZES]
    return format_table(["workload", *sizes, "total grows by"], rows)


def format_additional_table(measurements: Measurements) -> str:
    rows = []
    for workload, size in ADDITIONAL_WORKLOADS:
        cells = []
        for metric in measurements.get_metrics("new", workload, size):
            median = measurements.get_median("new", workload, size, metric)
            cells.append(f"`{metric}` {format_number(median)}")
        rows.append([f"{workload} {size:,}", ", ".join(cells)])
    return format_table(["workload", "figures"], rows)


def format_elapsed_table(measurements: Measurements) -> str:
    rows = [
        [f"{workload} {size:,}", f"{seconds:.1f}"]
        for (workload, size), seconds in measurements.elapsed_seconds.items()
    ]
    return format_table(["workload", "seconds for all runs"], rows)


def format_chart(measurements: Measurements) -> str:
    """Draws the ratio of OTP's value to the library's, on a logarithmic scale."""
    left_margin, decade_width, row_height = 260, 130, 22
    height = row_height * (len(COMPARISONS) + 3)

    def to_x(value: float) -> float:
        return round(left_margin + decade_width * math.log10(value), 1)

    def format_text(x: float, y: int, content: str, anchor: str = "start") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{content}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 {height}">',
        "<style>text { font: 13px sans-serif }</style>",
        '<rect width="100%" height="100%" fill="white"/>',
        format_text(left_margin, 16, "Times better than Erlang/OTP"),
    ]
    for power in (1, 10, 100, 1000):
        parts.append(
            f'<path d="M{to_x(power)} {row_height}V{height - row_height}" '
            'stroke="#ccc"/>'
        )
        parts.append(format_text(to_x(power), height - 6, f"{power:,}x", "middle"))
    for index, comparison in enumerate(COMPARISONS):
        y = row_height * (index + 2)
        measured_ratio = get_ratio(measurements, "new", comparison)
        parts += [
            format_text(left_margin - 40, y + 4, str(comparison), "end"),
            f'<path d="M{left_margin} {y}H{to_x(measured_ratio)}" '
            'stroke="#3b7dd8" stroke-width="14"/>',
            format_text(
                to_x(max(measured_ratio, 1)) + 6,
                y + 4,
                f"{format_number(measured_ratio)}x",
            ),
        ]
    return "\n".join([*parts, "</svg>\n"])
