"""The list of commands."""

import typer

from crosscam.cli import (
    adapting,
    compile,
    console,
    corrections,
    demo,
    doctor,
    life_cycle,
    queries,
    render,
    run,
    services,
    setup,
    training,
    versions,
)

app = typer.Typer(
    help="Keep one identity on a person across cameras.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (
    run.run,
    *demo.COMMANDS,
    *console.COMMANDS,
    *queries.COMMANDS,
    *corrections.COMMANDS,
    *life_cycle.COMMANDS,
    *services.COMMANDS,
    setup.init,
    setup.models,
    *compile.COMMANDS,
    *doctor.COMMANDS,
    render.render,
    training.train,
    training.evaluate,
    *adapting.COMMANDS,
    *versions.COMMANDS,
):
    app.command()(command)
