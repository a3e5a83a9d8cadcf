"""`python -m taskmaster`."""

from taskmaster.cli.main import main

main()
