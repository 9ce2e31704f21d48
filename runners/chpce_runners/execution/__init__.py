"""Running jobs: scratch folders, trials and blocks of rounds."""
