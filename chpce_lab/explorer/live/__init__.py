"""A study that runs beside a notebook, and the panel that shows it."""
