"""`compare`: whether several systems' operators agree on a scatter, and where and why they part."""
