"""From a store's instrumented trials to datasets of counters and profiles."""
