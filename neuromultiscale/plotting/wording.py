"""The phrases in which captions and reports state the thresholds."""

from neuromultiscale.thresholds import INTERVAL_PROBABILITY, SELECTION_THRESHOLD

INTERVAL = f"{INTERVAL_PROBABILITY:.0%}"
AT_LEAST = f"at least {SELECTION_THRESHOLD}"
OR_MORE = f"{SELECTION_THRESHOLD} or more"
