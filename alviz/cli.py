"""The `alviz` command."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import alviz


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit with 0 on success, 1 if a claim does not hold, and 2 on bad input."""
    parser = _parser()
    words = list(sys.argv[1:] if arguments is None else arguments)
    ours = words[: words.index("--")] if "--" in words else words
    options, unknown = parser.parse_known_args(ours)
    if unknown:
        hint = "; options for JupyterLab go after --" if options.command == "lab" else ""
        parser.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    options.passed_on = words[len(ours) + 1 :]
    if options.command is None:
        parser.print_help()
        return 0
    if hasattr(sys.stdout, "reconfigure"):  # a console or pipe may have no θ
        sys.stdout.reconfigure(errors="replace")
    try:
        return int(options.run(options))
    except (ValueError, TypeError, OSError) as error:
        print(f"alviz {options.command}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="alviz", description="A course and laboratory for active learning.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"alviz {alviz.__version__}")
    commands = parser.add_subparsers(dest="command")

    lab = commands.add_parser(
        "lab",
        help="copy the lessons to a folder and open them in JupyterLab",
        epilog="Whatever follows -- goes to JupyterLab: alviz lab -- --port 9000",
        allow_abbrev=False,
    )
    lab.add_argument(
        "folder", nargs="?", type=Path, default=Path("alviz-course"), metavar="DIR",
        help="where your copies live (default: alviz-course); edits there are never overwritten",
    )  # fmt: skip
    lab.add_argument("--no-browser", action="store_true", help="only print the address to open")
    lab.set_defaults(run=_lab)

    verify = commands.add_parser("verify", help="test a claim by simulation", allow_abbrev=False)
    verify.add_argument("claim", help="its id: fir-bound")
    numbers: dict[str, Any] = {"type": float, "nargs": "+", "metavar": "X"}
    verify.add_argument("--theta", **numbers, help="the true parameter, intercept first")
    for name, role in [("p", "test"), ("q", "training")]:
        verify.add_argument(f"--{name}-mean", **numbers, help=f"the mean of normal {role} points")
        verify.add_argument(f"--{name}-sd", **numbers, help="their SD: one, or one a feature")
    verify.add_argument("--n", type=float, help="the size of a training set")
    verify.add_argument("--replicates", type=float, help="how many training sets")
    verify.add_argument("--seed", type=int, default=0)
    verify.add_argument("--figure", type=Path, metavar="FILE", help="save a PNG, SVG or PDF")
    verify.set_defaults(run=_verify)
    return parser


def _lab(options: argparse.Namespace) -> int:
    from alviz.course._folder import copy_lessons, shipped_lessons

    folder, lessons = options.folder.expanduser().resolve(), shipped_lessons()
    copied = copy_lessons(folder, lessons)
    print(f"Your lessons are in {folder}")
    for names, news in [
        (copied.added, "added"),
        (copied.updated, "updated, as you had not changed it"),
        (copied.kept, "kept, with your changes"),
        (copied.outdated, "kept, with your changes; rename it to get this release's version"),
    ]:
        for name in names:
            print(f"  {name}: {news}")
    command = [
        sys.executable, "-m", "jupyterlab", f"--ServerApp.root_dir={folder}",
        f"--LabApp.default_url=/lab/tree/{quote(lessons[0].name)}",
    ]  # fmt: skip
    if options.no_browser:
        command.append("--no-browser")
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # usual in a container; Jupyter would refuse
        print("You are root, so the notebooks will run as root too.")
        command.append("--allow-root")
    return _hand_over([*command, *options.passed_on])


def _hand_over(command: list[str]) -> int:
    """Become the command, so that Ctrl-C and kill reach Jupyter itself."""
    sys.stdout.flush()
    if os.name == "posix":
        os.execv(command[0], command)
    return subprocess.call(command)


def _verify(options: argparse.Namespace) -> int:
    given = {name: getattr(options, name) for name in ("theta", "n", "replicates", "seed")}
    given |= _normal_marginals(options)
    verdict = alviz.verify(options.claim, **{k: v for k, v in given.items() if v is not None})
    print(verdict)
    if options.figure:
        alviz.plot(verdict).savefig(options.figure, dpi=150)
    return 0 if verdict.outcome == "holds" else 1


def _normal_marginals(options: argparse.Namespace) -> dict[str, Any]:
    """p and q from their flags. A mean or an SD that is left out keeps its default."""
    import numpy as np
    from scipy import stats

    flags = [options.p_mean, options.p_sd, options.q_mean, options.q_sd]
    lengths = {len(values) for values in flags if values} - {1}
    if len(lengths) > 1:
        raise ValueError("The means and SDs disagree on the number of features.")
    size = lengths.pop() if lengths else max(len(options.theta) - 1, 1) if options.theta else 2
    marginals = {}
    for name, default_mean, default_sd in [("p", 0, 1), ("q", np.eye(size)[0], 2)]:
        mean, sd = getattr(options, f"{name}_mean"), getattr(options, f"{name}_sd")
        if sd and not all(0 < value < np.inf for value in sd):
            raise ValueError(f"--{name}-sd must be finite and above 0.")
        if mean or sd:
            marginals[name] = stats.multivariate_normal(
                np.broadcast_to(mean or default_mean, size),
                np.diag(np.broadcast_to(sd or default_sd, size) ** 2),
            )
    return marginals
