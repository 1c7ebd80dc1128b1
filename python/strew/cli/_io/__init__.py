"""Reads the arrays that options name, and writes the result to a file."""
