"""Systems, schedules, flows, groups and tasks: one save path behind YAML and the API."""
