"""Simulated studies with a known truth, for calibration.py and its quick form in the tests."""
