"""Processes: the supervisor, its workers, the test process and their shared memory."""
