"""One module for each command, and what only the commands use.

A command's docstring is its help. `add_arguments(parser)` declares its options, and
`execute(arguments)` returns its exit status, or None for 0. `_parser.py` lists the commands.
"""
