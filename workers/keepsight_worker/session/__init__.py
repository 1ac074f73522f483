"""One session as a state machine, with no network and no scheduling."""
