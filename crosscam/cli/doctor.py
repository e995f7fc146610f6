"""`crosscam doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from crosscam.cli.options import DEFAULT_STORE, JsonOption, StoreOption
from crosscam.cli.printing import print_json, say


def doctor(
    site: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check this site's servers, broker and cameras too.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Check the models, engines, stores, broker and cameras, and say how to mend what fails. It changes nothing."""
    from crosscam.doctor import examine

    findings = examine(site, store)
    if json:
        print_json({"ok": not findings.failures, "checks": list(findings)})
    else:
        width = max(len(each.subject) for each in findings)
        for each in findings:
            say(f"{each.state.replace('failed', 'FAILED'):6}  {each.subject:{width}}  {each.detail}")
            if each.mend:
                say(f"{'':{width + 8}}  > {each.mend}")
        say()
        say(f"{findings.failures} of {len(findings)} checks failed." if findings.failures else "Ready to run.")
    raise typer.Exit(1 if findings.failures else 0)


COMMANDS = (doctor,)
