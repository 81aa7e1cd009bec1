"""Generated task sets, on whose tasks one agent fares differently."""
