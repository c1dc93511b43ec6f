"""The relays. Each answers `useChat`'s POST with the UI message stream, in a process of its own."""
