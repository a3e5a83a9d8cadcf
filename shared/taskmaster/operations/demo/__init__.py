"""The sample business that `taskmaster demo` loads."""
