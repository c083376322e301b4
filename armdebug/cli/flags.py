"""Flags, and kinds of flag, that several commands have."""

import argparse


def add_shapes(group: argparse._ActionsContainer, help: str) -> None:
    group.add_argument(
        "-s",
        "--input-tensor-shape",
        type=shapes,
        default=[],
        metavar="SHAPES",
        help=f"the inputs' shapes, as 1,2,3:4,5 {help}",
    )


def add_layers(group: argparse._ActionsContainer, help: str) -> None:
    group.add_argument(
        "--layers", action="append", default=[], metavar="GLOB", help=f"{help}; may be repeated"
    )


def add_list(group: argparse._ArgumentGroup, short: str, long: str, what: str, help: str) -> None:
    """A flag whose values have commas between them, and that may be repeated."""
    group.add_argument(
        short, long, type=comma_list, action="extend", default=[], metavar=what, help=help
    )


def add_switch(group: argparse._ArgumentGroup, *flags: str, help: str) -> None:
    group.add_argument(*flags, action="store_true", help=help)


def comma_list(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def shapes(text: str) -> list[tuple[int, ...]]:
    sizes = [comma_list(shape) for shape in text.split(":")]
    if not all(size.isdecimal() for shape in sizes for size in shape):
        raise argparse.ArgumentTypeError(f"expected shapes such as 1,2,3:4,5, got {text!r}")
    return [tuple(map(int, shape)) for shape in sizes]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a count from 1 up, got {text!r}")
    return int(text)


def add_subgraph(
    group: argparse._ActionsContainer, default: int | None = 0, described: str = "0"
) -> None:
    """Both flags set `subgraph_number`: one to a number, and the other to a signature's name."""
    group.add_argument(
        "-x",
        "--subgraph-number",
        type=int,
        default=default,
        metavar="N",
        help=f"(default: {described})",
    )
    group.add_argument(
        "--signature",
        dest="subgraph_number",
        default=default,
        metavar="NAME",
        help="the subgraph of this TFLite signature, with its names for inputs and outputs",
    )
