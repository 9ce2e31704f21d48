"""Why one environment is slower than another: observations, suspects and experiments."""
