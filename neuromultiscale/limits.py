"""The largest inputs that any command or estimator takes. Memory may set lower limits."""

from neuromultiscale.errors import InputError

MOST_ROWS = 1_000_000
MOST_CLASSES = 30
MOST_PARCELS = 20_000
MOST_CHAINS = 256
MOST_DRAWS = 100_000
MOST_VERTICES = 10_000_000  # Of one hemisphere's mesh.
MOST_MAGNITUDE = 1e30
MOST_TABLE_BYTES = 2_000_000_000


def check_limit(count: int, most: int, what: str, noun: str, remedy: str) -> None:
    if count > most:
        raise InputError(f"{what} has {count:,} {noun}, and at most {most:,} are allowed. {remedy}")
