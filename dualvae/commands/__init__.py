"""The commands, which only parse options and print."""
