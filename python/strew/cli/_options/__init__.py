"""Turns the options of a command into a call of an operator."""
