"""The `chpce` command. Each subcommand has a module, which loads heavy libraries only when run."""
