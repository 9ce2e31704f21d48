"""Finding which differences cause a gap. This works on plain arrays, and runs nothing."""
