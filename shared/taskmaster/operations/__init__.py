"""Use cases, each with its access check and audit."""
