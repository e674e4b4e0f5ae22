"""Training and benchmarks for the models that are built into retrograph. See README.md."""
