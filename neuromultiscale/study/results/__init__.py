"""The result folder: its tables, maps, figures and record."""
