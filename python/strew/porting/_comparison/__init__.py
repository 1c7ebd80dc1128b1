"""`compare`: whether several systems' operators agree on a scatter, and if not, where and why."""
