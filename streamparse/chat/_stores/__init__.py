"""Where chats are kept. A store knows who holds a chat, and nothing of what is in a record."""
