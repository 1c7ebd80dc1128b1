"""`verify`: whether another kernel's output is right, and which known fault would explain it."""
