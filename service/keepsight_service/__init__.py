"""The gateway: the HTTP and WebSocket API in front of the workers."""
