"""`strew.testing`: seeded cases for one operator, and the verdict on a kernel's answers to them."""
