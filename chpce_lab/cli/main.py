"""The `chpce` command: its subcommands and its exit status."""

import gc
import io
import os
import signal
import sys
from typing import Annotated

import typer

from chpce_lab import __version__
from chpce_lab.cli import (
    ab,
    compare,
    demo,
    doctor,
    execute,
    explain,
    export,
    history,
    image,
    importing,
    instance,
    lab,
    merge,
    report,
    reread,
    run,
    schema,
    status,
    submit,
    why,
)
from chpce_lab.cli.common.options import Verbose
from chpce_lab.errors import LabError
from chpce_runners.errors import Unavailable

BAD_INPUT = 2
_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(
    help="What a container, VM or setting costs your workload, how sure that is, and why.",
    epilog="Exit status: 0 done, 1 trials failed or a gate tripped, 2 bad input.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo.demo)
app.command()(ab.ab)
app.command()(doctor.doctor)
app.command()(run.run)
app.command()(submit.submit)
app.command()(status.status)
app.command()(compare.compare)
app.command()(history.history)
app.command()(why.why)
app.command()(explain.explain)
app.command()(report.report)
app.command()(lab.lab)
app.command("import")(importing.import_)
app.command()(export.export)
app.command()(merge.merge)
app.command()(reread.reread)
app.command()(schema.schema)
app.command("exec")(execute.execute)
app.add_typer(instance.app, name="instance")
app.add_typer(image.app, name="image")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"chpce-lab {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    verbose: Verbose = 0,
) -> None:
    pass


def main() -> None:
    """Run the command line. Errors that the user can fix are shown without a traceback."""
    # A batch system ends a job with SIGTERM, which deserves the same clean-up as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Imports create a million objects and no garbage, so collecting often only wastes time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Batch jobs often have an ASCII locale. Under UTF-8, a file name's odd bytes may pass through.
    out = sys.stdout
    if isinstance(out, io.TextIOWrapper) and (out.errors == "strict" or out.encoding != "utf-8"):
        out.reconfigure(errors="backslashreplace")
    try:
        try:
            app(prog_name="chpce")
        finally:
            gc.freeze()  # Skips the slow garbage collections at exit.
            _flush_output()
    except (LabError, Unavailable, OSError) as error:
        print(f"Error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        sys.exit(BAD_INPUT)


def _flush_output() -> None:
    """Flush now, to report a full disk. At exit, Python would ignore the exception."""
    try:
        print(end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # A closed pipe, as with `| head`, is no error.
            raise LabError(f"Cannot write the output: {error.strerror}.") from error
