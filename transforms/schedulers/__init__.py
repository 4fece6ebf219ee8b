"""Chooses loops: heuristics give frozen parameters, those give a few loops, and propagation the rest."""
