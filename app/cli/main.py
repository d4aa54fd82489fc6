"""The entry point. Exit status: 0 sound, 1 an error finding, 2 bad input or output that cannot be written."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from app import version
from app.cli import (
    audit,
    cases,
    check,
    estimate,
    generate,
    locate,
    model,
    ops,
    plan,
    platforms,
    render,
    run,
    serve,
    simulate,
    sweep,
)
from tiling import TilingError


@contextmanager
def _plain_failures() -> Iterator[None]:
    try:
        try:
            yield
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except TilingError as error:
        render.error(str(error))
        sys.exit(2)
    except OSError as error:
        if sys.stdout is sys.__stdout__:
            # Python flushes once more as it exits, and would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if isinstance(error, BrokenPipeError):
            sys.exit(141)  # as a shell reports SIGPIPE
        render.error(f"{error.filename or 'cannot write the output'}: {error.strerror or error}")
        sys.exit(2)


class _Commands(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _plain_failures():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _plain_failures():
            return super().invoke(ctx)


# Without a markup mode, help and usage errors are plain text, brackets and all.
app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        render.line(f"ascend-tiling {version()}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Plan, check and simulate tilings of Ascend NPU operators, with no NPU and no CANN."""


# A command imports NumPy or FastAPI inside its function, so that the others start without them.
app.command()(audit.audit)
app.command()(plan.plan)
app.command()(check.check)
app.command()(sweep.sweep)
app.command()(locate.locate)
app.command()(simulate.simulate)
app.command()(run.run)
app.command()(estimate.estimate)
app.command()(generate.generate)
app.command()(cases.cases)
app.command()(model.model)
app.command()(platforms.platforms)
app.command()(ops.ops)
app.command()(serve.serve)


def main() -> None:
    app(prog_name="ascend-tiling")
