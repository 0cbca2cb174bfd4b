"""The parts behind make_sets.py and compare.py."""
