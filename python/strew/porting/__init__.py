"""Tools that tell whether two scatters agree, and check another kernel."""
