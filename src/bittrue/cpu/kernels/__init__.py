"""The loop nests. Each is written once, for every instruction set and size."""
