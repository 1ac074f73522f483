"""What `keepsight track` and `keepsight demo` are made of."""
