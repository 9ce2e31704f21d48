"""`chpce import`: adding the output of benchmarks, and tables of results, to a store."""
