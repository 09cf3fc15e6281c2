"""What a run keeps on disk: its folders, event log and checkpoints."""
