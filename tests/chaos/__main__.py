"""Runs real nodes in network namespaces, and checks their guarantees.

Exit codes: 0 on success, 1 if a guarantee is violated, 2 on a usage error, and 77
if this machine lacks the required tools or privileges.
"""

import argparse
import os
import shutil
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from . import chaos, demo, rolling, sandbox, scale, stress
from .cluster import Setup
from .faults import ETCD_KINDS, KINDS
from .waiting import ChaosError


def make_range_parser(minimum: int, maximum: int) -> Callable[[str], int]:
    def parse_integer(text: str) -> int:
        if not minimum <= int(text) <= maximum:
            raise argparse.ArgumentTypeError(
                f"must be between {minimum} and {maximum}, got {text}"
            )
        return int(text)

    return parse_integer


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m tests.chaos", description=__doc__)
    subparsers = parser.add_subparsers(dest="command", required=True)

    default_directory = os.environ.get("SWACTOR_PROGRAMS", "build/default/bin")

    def add_command(name: str, summary: str) -> Callable[..., object]:
        formatter = argparse.ArgumentDefaultsHelpFormatter
        add_option = subparsers.add_parser(
            name, help=summary, formatter_class=formatter
        ).add_argument
        add_option(
            "--programs",
            type=Path,
            default=default_directory,
            help="the directory of the binaries",
        )
        add_option(
            "--lease", type=float, help="in seconds; if unset, 3, or 8 with etcd"
        )
        add_option(
            "--limit", type=float, default=3600, help="overall timeout in seconds"
        )
        add_option("--inside", type=Path, help=argparse.SUPPRESS)
        return add_option

    parser.set_defaults(etcd=False)
    descriptions = KINDS | ETCD_KINDS
    kinds_help = "; ".join(
        f"{kind}: {description}" for kind, description in descriptions.items()
    )
    add_option = add_command(
        "chaos", "seeded kills, stalls, partitions and load among five nodes"
    )
    add_option(
        "--faults",
        type=make_range_parser(1, 100_000),
        default=16,
        help="total fault count",
    )
    add_option(
        "--clusters",
        type=make_range_parser(1, 50),
        default=1,
        help="parallel cluster count",
    )
    add_option(
        "--kinds",
        nargs="+",
        choices=descriptions,
        help=f"if unset, all kinds; {kinds_help}",
    )
    add_option(
        "--etcd", action="store_true", help="coordinate through three etcd members"
    )
    add_option(
        "--seed", type=int, default=1, help="seeds the faults, targets and delays"
    )
    add_option(
        "--bound", type=float, default=5, help="maximum failover time in seconds"
    )
    add_option = add_command(
        "stress", "no failover with busy cores, workers and connections"
    )
    add_option(
        "--seconds", type=make_range_parser(1, 86_400), default=600, help="duration"
    )
    add_option(
        "--nice",
        type=make_range_parser(0, 19),
        default=0,
        help="niceness of the busy loops",
    )
    add_option = add_command(
        "scale", "a large cluster forms, and loses a worker and its leader"
    )
    add_option(
        "--nodes",
        type=make_range_parser(3, 250),
        default=50,
        help="node count, including three voters",
    )
    add_option(
        "--children",
        type=make_range_parser(1, 100_000),
        default=10_000,
        help="total child count",
    )
    add_option(
        "--bound", type=float, default=5, help="maximum failover time in seconds"
    )
    add_option = add_command("rolling", "five nodes are drained and restarted in turn")
    add_option(
        "--children",
        type=make_range_parser(5, 100_000),
        default=50,
        help="total child count",
    )
    add_option(
        "--rounds",
        type=make_range_parser(1, 1000),
        default=4,
        help="restarts of each node",
    )
    add_option("--bound", type=float, default=1, help="maximum move time in seconds")
    add_option = add_command(
        "idle", "the CPU, memory and traffic of nodes with no children"
    )
    add_option(
        "--nodes",
        type=make_range_parser(3, 250),
        default=3,
        help="node count, including three voters",
    )
    add_option(
        "--seconds", type=make_range_parser(1, 86_400), default=30, help="duration"
    )
    add_command("demo", "scripts/demo succeeds, handles Ctrl-C and rejects a busy port")

    args = parser.parse_args()
    args.lease = args.lease or (8 if args.etcd else 3)
    if args.command == "chaos":
        available = descriptions if args.etcd else KINDS
        args.kinds = args.kinds or [*available]
        if unavailable := set(args.kinds) - set(available):
            parser.error(f"the fault kind {min(unavailable)} needs --etcd")
    node_program = (
        "busy-node" if args.command in ("stress", "chaos") else "swactor-node"
    )
    for program in (args.programs / node_program, args.programs / "swactorctl"):
        if not os.access(program, os.X_OK):
            parser.error(f"{program} is not an executable; build it, or set --programs")
    if args.inside and os.getpid() != 1:
        parser.error("--inside is only valid inside the sandbox")
    return args


def run_command(args: argparse.Namespace) -> list[str]:
    setup = Setup(args.programs.resolve(), args.inside, args.lease, args.etcd)
    if args.command == "demo":
        return demo.run(setup)
    if args.command == "stress":
        return stress.run(setup, args.seconds, args.nice)
    if args.command == "scale":
        return scale.run(setup, args.nodes, args.children, args.bound)
    if args.command == "rolling":
        return rolling.run(setup, args.children, args.rounds, args.bound)
    if args.command == "idle":
        return scale.run_idle(setup, args.nodes, args.seconds)
    return chaos.run(
        setup, args.kinds, args.faults, args.clusters, args.seed, args.bound
    )


def main() -> int:
    args = parse_arguments()
    if args.etcd and shutil.which("etcd") is None:
        print("skipped: etcd is missing; install etcd-server")
        return sandbox.SKIP_EXIT_CODE
    if args.inside is None:
        return sandbox.run(sys.argv[1:], args.limit)
    # PID 1 of a namespace ignores signals for which it has no handler.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(130))
    try:
        violations = run_command(args)
    except ChaosError as error:
        violations = [str(error)]
    for violation in violations[:50]:
        print("FAILED:", violation)
    print(f"{len(violations)} violations")
    return 1 if violations else 0


sys.exit(main())
