"""The probabilities that every summary, figure and report uses."""

# Of credible, prediction and confidence intervals, unless the user asks for another.
INTERVAL_PROBABILITY = 0.95
# A region is selected when the posterior probability of its sign is at least this.
SELECTION_THRESHOLD = 0.95
