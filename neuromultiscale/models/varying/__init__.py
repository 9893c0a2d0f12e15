"""The parts of the varying-coefficient model: its rows, its subsets, and their results."""
