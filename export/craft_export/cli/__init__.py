"""The commands. Each imports its libraries late, so that `--help` is quick and a missing extra is named."""
