"""Settings: one dataclass, filled from shipped files, users' files and flags."""
