"""Parses arrays from text: typed lists, pasted arrays and tables."""
