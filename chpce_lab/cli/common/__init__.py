"""Options, output and other helpers of the commands. Nothing here is a command itself."""
