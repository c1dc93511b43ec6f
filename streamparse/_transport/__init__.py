"""Getting at the bytes that other libraries hold, and sending requests with their clients."""
