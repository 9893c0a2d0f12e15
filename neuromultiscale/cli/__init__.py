"""The command line: flags to a study. Heavy libraries load only once a command runs."""

import sys

from neuromultiscale.cli.commands import app
from neuromultiscale.errors import InputError
from neuromultiscale.files import FULL_DISK, WriteError


def _describe(error: Exception) -> str:
    """Results name themselves if they cannot be written. Libraries write other files too."""
    if isinstance(error, WriteError) or not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if error.errno in FULL_DISK:
        unnamed = "a temporary or cached file (in TMPDIR, NUMBA_CACHE_DIR or the package's folder)"
        return str(WriteError(error.errno, error.strerror, error.filename or unnamed))
    if error.filename:
        return f"Cannot use {error.filename}: {error.strerror}. Check the path and its permissions."
    return str(error)


def main() -> None:
    """Run a command. A mistake in the input exits with status 2 and one message."""
    try:
        app(prog_name="neuromultiscale")
    except (InputError, OSError) as error:
        print(f"Error: {_describe(error)}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("Error: Memory ran out. Give it more, or use fewer --jobs.", file=sys.stderr)
        sys.exit(2)
