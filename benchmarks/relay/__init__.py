"""What a delta costs from socket to socket: one relay between a paced upstream and raw clients."""
