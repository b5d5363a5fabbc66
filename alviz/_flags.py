"""The flags that several commands take."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import alviz

WHOLE: dict[str, Any] = {"type": int, "metavar": "N"}


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", **WHOLE, default=0, help="fixes every random choice (0)")


def add_jobs(parser: ArgumentParser) -> None:
    parser.add_argument("--jobs", dest="n_jobs", **WHOLE, help="workers; -1 is every core (1)")


def add_figure(parser: ArgumentParser, words: str) -> None:
    parser.add_argument("--figure", type=Path, metavar="FILE", help=words)


def save_figure(result: Any, path: Path, **options: Any) -> None:
    alviz.plot(result, **options).savefig(path, dpi=150)
