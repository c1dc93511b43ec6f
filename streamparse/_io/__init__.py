"""The loops that read sources and call clients. Sync and async twins share all else."""
