"""What makes a compiled model callable from another language: one folder for each."""
