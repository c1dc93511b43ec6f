"""The history of a conversation, its next request, and checks on requests."""
