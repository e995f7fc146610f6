"""The list of commands."""

import typer

from crosscam.cli import corrections, queries, render, run, services, setup, training

app = typer.Typer(
    help="Keep one identity on a person across cameras.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (
    run.run,
    queries.identities,
    queries.history,
    queries.search,
    queries.export,
    queries.learned,
    queries.hold,
    corrections.merge,
    corrections.split,
    corrections.undo,
    services.ingest,
    services.detect,
    services.reid_worker,
    services.matcher,
    setup.init,
    setup.models,
    render.render,
    training.train,
    training.evaluate,
):
    app.command()(command)
