"""Parsers for the output of PAPI, perf, TAU and cachegrind."""
