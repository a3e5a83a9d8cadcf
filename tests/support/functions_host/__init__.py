"""A stand-in for the Azure Functions host. Tests use `host.FunctionsHost`."""
