"""What streamparse hands out: events, blocks, messages, errors and limits."""
