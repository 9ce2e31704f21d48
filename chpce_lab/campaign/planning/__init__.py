"""From a study and its nodes to cells, comparisons and the order of their rounds."""
