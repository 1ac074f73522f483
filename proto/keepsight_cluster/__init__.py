"""What gateways and workers share: their link, and the directory of sessions."""
