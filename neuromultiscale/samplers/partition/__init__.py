"""The modular posterior when each level's regions are learned: steps in one dimension, or cells."""
