"""One query over the tables of several databases."""
