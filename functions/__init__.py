"""The triggers of the Azure Functions app."""
