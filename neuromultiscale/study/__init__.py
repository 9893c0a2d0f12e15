"""One analysis, from input files to a result folder."""
