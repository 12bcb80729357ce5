"""The command line: one thin module a command, with heavy imports inside the command."""
