"""Where faults strike: `injector.py` asks each fault for its effect, and performs that effect."""
