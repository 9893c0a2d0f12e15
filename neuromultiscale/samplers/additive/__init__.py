"""Sums of curves, each made of pieces that come and go: MONOMER and free-knot regression."""
