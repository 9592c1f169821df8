"""Settings, the run folder, papermill, sweeps and the command line."""
