"""`python -m a3c` lists the commands."""

import sys

from a3c import __version__
from a3c.errors import suggestion

COMMANDS = {
    "main": "train an agent, or resume a run",
    "play": "watch or score one",
    "plot": "draw learning curves",
    "tune": "search for good settings",
    "export": "write an agent as an ONNX model",
    "zoo": "list the shipped agents",
}

if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if word not in ("-h", "--help", "--version")]
    if words:
        hint = suggestion(f"python -m a3c.{words[0]}", [f"python -m a3c.{name}" for name in COMMANDS])
        print(f"Error: python -m a3c only lists the commands.{hint}", file=sys.stderr)
        sys.exit(2)
    print(f"a3c {__version__}. Each command takes --help.\n")
    for name, job in COMMANDS.items():
        print(f"  python -m a3c.{name:8}{job}")
