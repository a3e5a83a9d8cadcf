"""Sends notifications by e-mail and webhook."""
