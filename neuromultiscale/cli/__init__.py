"""The command line: flags to a study. Heavy libraries load only once a command runs."""

import sys

from neuromultiscale.cli.commands import app
from neuromultiscale.errors import InputError


def main() -> None:
    """Run a command. A mistake in the input exits with status 2 and one message."""
    try:
        app(prog_name="neuromultiscale")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("Error: Memory ran out. Give it more, or use fewer --jobs.", file=sys.stderr)
        sys.exit(2)
